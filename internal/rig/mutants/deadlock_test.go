package mutants

import "testing"

func TestDeadlocks(t *testing.T) {
	check(t, []mutant{
		{
			name:     "a member reports waits younger than the question",
			file:     "internal/core/locks/deadlock.go",
			old:      "upTo: m.detector.newest[member]",
			new:      "upTo: 1 << 62",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAnswersFromDifferentMomentsMakeNoCycle", says: "is deadlocked"},
		},
		{
			name:     "the searcher counts its own young waits",
			file:     "internal/core/locks/deadlock.go",
			old:      "m.waitsUpTo(s.id,",
			new:      "m.waitsUpTo(m.serial,",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAWaitYoungerThanTheSearchMakesNoCycle", says: "is deadlocked"},
		},
		{
			name:     "newest tickets outlive their view",
			file:     "internal/core/locks/machine.go",
			old:      "clear(m.detector.newest[:])",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAMembersNewestTicketIsForgottenWithTheView", says: "is deadlocked"},
		},
		{
			name:     "a chain goes on past a released hold",
			file:     "internal/core/locks/acquire.go",
			old:      "r.more.within = nil //",
			new:      "_ = r //",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAReleasedHoldBreaksTheChain", says: "is deadlocked"},
		},
		{
			name:     "a second waiter of the cycle fails",
			file:     "internal/core/locks/deadlock.go",
			old:      "cycles[victim.id] = m.spell(cycle)",
			new:      "cycles[victim.id], cycles[cycle[1].id] = m.spell(cycle), m.spell(cycle)",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestOnePhilosopherGivesUp", says: "should have 1 item"},
		},
		{
			name:     "a victim stays in the graph",
			file:     "internal/core/locks/cycles.go",
			old:      "g.removeLast(w)\n",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestOneFailureMayEndSeveralCycles", says: "should have 1 item"},
		},
		{
			name:     "readers keep each other waiting",
			file:     "internal/core/locks/cycles.go",
			old:      "keeper{w, c.Mode}",
			new:      "keeper{w, algo.Exclusive}",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestReadersAreInACycleOnlyWithWriters", says: "is deadlocked"},
		},
		{
			name:     "one stuck slot blocks a semaphore",
			file:     "internal/core/locks/cycles.go",
			old:      "slot < w.limit &&",
			new:      "slot < min(w.limit, 1) &&",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestASemaphoreIsInACycleOnlyIfEverySlotIs", says: "is deadlocked"},
		},
		{
			name:     "a way out is overlooked",
			file:     "internal/core/locks/cycles.go",
			old:      "stuck[v] && g.hasWayOut(v, stuck)",
			new:      "false",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestASemaphoreIsInACycleOnlyIfEverySlotIs", says: "is deadlocked"},
		},
		{
			name:     "LockAll is not searched",
			file:     "internal/core/locks/acquire.go",
			old:      " || r.more.keys != nil):",
			new:      "):",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestACycleThroughLockAllFailsTheNestedWaiter", says: "should have 1 item"},
		},
	})
}
