package mutants

import "testing"

func TestDeadlocks(t *testing.T) {
	check(t, []mutant{
		{
			name:     "a member reports waits younger than the question",
			file:     "internal/core/locks/deadlock.go",
			old:      "UpTo: d.newest[member]",
			new:      "UpTo: 1 << 62",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAnswersFromDifferentMomentsMakeNoCycle", says: "is deadlocked"},
		},
		{
			name:     "the searcher counts its own young waits",
			file:     "internal/core/locks/deadlock.go",
			old:      "UpTo: d.table.newestTicket",
			new:      "UpTo: 1 << 62",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAWaitYoungerThanTheSearchMakesNoCycle", says: "is deadlocked"},
		},
		{
			name:     "newest tickets outlive their view",
			file:     "internal/core/locks/machine.go",
			old:      "m.detector.reset()",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAMembersNewestTicketIsForgottenWithTheView", says: "is deadlocked"},
		},
		{
			name:     "a chain goes on past a released hold",
			file:     "internal/core/locks/machine.go",
			old:      "r.origin.within = nil //",
			new:      "_ = r //",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAReleasedHoldBreaksTheChain", says: "is deadlocked"},
		},
		{
			name:     "a second waiter of the cycle fails",
			file:     "internal/core/locks/deadlock.go",
			old:      "byTicket[victim.Ticket] = d.describe(cycle)",
			new:      "byTicket[victim.Ticket], byTicket[cycle[1].Ticket] = d.describe(cycle), d.describe(cycle)",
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
			old:      "slot < limit &&",
			new:      "slot < min(limit, 1) &&",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestASemaphoreIsInACycleOnlyIfEverySlotIs", says: "is deadlocked"},
		},
		{
			name:     "a wait that can proceed counts as stuck",
			file:     "internal/core/locks/cycles.go",
			old:      "stuck[v] && g.canProceed(v, stuck)",
			new:      "false",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestASemaphoreIsInACycleOnlyIfEverySlotIs", says: "is deadlocked"},
		},
		{
			name:     "LockAll is not searched",
			file:     "internal/core/locks/deadlock.go",
			old:      "nested || r.multiLock() != nil",
			new:      "nested",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestACycleThroughLockAllFailsTheNestedWaiter", says: "should have 1 item"},
		},
	})
}
