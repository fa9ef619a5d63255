package mutants

import "testing"

func TestSemaphores(t *testing.T) {
	check(t, []mutant{
		{
			name:     "a waiter has the gate to itself",
			file:     "internal/core/locks/semaphore.go",
			old:      "gateKey(r.name), algo.Shared",
			new:      "gateKey(r.name), algo.Exclusive",
			caughtBy: breaks("semaphore"),
		},
		{
			name:     "all limits share one queue",
			file:     "internal/core/locks/semaphore.go",
			old:      "queueKey(name, s.limit)",
			new:      "queueKey(name, 0)",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAWaiterKeepsOutNobodyWithAHigherLimit", says: "is waiting"},
		},
		{
			name:     "a slot that was waited for needs no turnstile",
			file:     "internal/core/locks/semaphore.go",
			old:      "case t.try:",
			new:      "case true:",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestNobodyWaitsWhileASlotWithinItsLimitIsFree", says: "has the fence"},
		},
		{
			name:     "a wrong guess leads to a wait",
			file:     "internal/core/locks/semaphore.go",
			old:      "s.guessing = true",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestASlotIsWantedOnlyAtAFullSemaphore", says: "wanted while one is free"},
		},
	})
}

func TestLockInvariants(t *testing.T) {
	check(t, []mutant{
		{
			name:     "a ticket that leaves is still counted",
			file:     "internal/core/locks/table.go",
			old:      "\t\tl.valid--\n",
			new:      "",
			caughtBy: breaks("invariant"),
		},
		{
			name:     "a link sends past its window",
			file:     "internal/core/delivery/link.go",
			old:      "min(len(l.queue), window,",
			new:      "min(len(l.queue),",
			caughtBy: breaks("invariant"),
		},
	})
}

func TestWanted(t *testing.T) {
	check(t, []mutant{
		{
			name:     "a waiter elsewhere goes unnoticed",
			file:     "internal/core/locks/runner.go",
			old:      "l.contended = rn.algorithm.Contended(key)",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAHoldIsWantedOnceSomebodyHasWaited", says: "is not wanted"},
		},
		{
			name:     "a waiter that left before the grant counts",
			file:     "internal/core/locks/runner.go",
			old:      "l.contended = rn.algorithm.Contended(key)",
			new:      "l.contended = true",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAHoldIsWantedByWhoeverWaitsAtItsGrant", says: "had gone"},
		},
		{
			name:     "a waiter for an earlier name of LockAll goes unnoticed",
			file:     "internal/core/locks/holds.go",
			old:      "h.table.markDirty(t.lock)",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAHoldIsWantedByWhoeverWaitsAtItsGrant", says: "is not wanted"},
		},
		{
			name:     "a want goes round to its sender",
			file:     "tokenring/machine.go",
			old:      "!l.token && !l.awaitingReports && !l.asked",
			new:      "!l.token && !l.asked",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAHoldIsNotWantedByItsOwnWait", says: "nobody else asked"},
		},
		{
			name:     "LockAll blames its first name",
			file:     "internal/core/locks/request.go",
			old:      "return nameOf(k.awaited)",
			new:      "return r.name",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestLockAllSaysWhichNameItAwaited", says: "Not equal"},
		},
	})
}
