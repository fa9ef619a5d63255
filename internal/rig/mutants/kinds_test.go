package mutants

import "testing"

func TestSemaphores(t *testing.T) {
	check(t, []mutant{
		{
			name:     "a waiter has the gate to itself",
			file:     "internal/core/locks/compound.go",
			old:      "gateKey(r.name), algo.Shared",
			new:      "gateKey(r.name), algo.Exclusive",
			caughtBy: breaks("semaphore"),
		},
		{
			name:     "all limits share one queue",
			file:     "internal/core/locks/semaphore.go",
			old:      "queueKey(r.name, x.limit)",
			new:      "queueKey(r.name, 0)",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAWaiterKeepsOutNobodyWithAHigherLimit", says: "is waiting"},
		},
		{
			name:     "a slot that was waited for needs no turnstile",
			file:     "internal/core/locks/semaphore.go",
			old:      "case t.try:",
			new:      "case true:",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestNobodyWaitsWhileAPlaceWithinItsLimitIsFree", says: "has the fence"},
		},
		{
			name:     "a wrong guess leads to a wait",
			file:     "internal/core/locks/semaphore.go",
			old:      "x.guessing = true",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAPlaceIsWantedOnlyAtAFullSemaphore", says: "wanted while one is free"},
		},
	})
}

func TestLockInvariants(t *testing.T) {
	check(t, []mutant{
		{
			name:     "a ticket that leaves is still counted",
			file:     "internal/core/locks/queue.go",
			old:      "l.valid--",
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
			file:     "internal/core/locks/messages.go",
			old:      "l.contended = m.algorithm.Contended(key)",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAHoldIsWantedOnceSomebodyHasWaited", says: "is not wanted"},
		},
		{
			name:     "a waiter that left before the grant counts",
			file:     "internal/core/locks/messages.go",
			old:      "l.contended = m.algorithm.Contended(key)",
			new:      "l.contended = true",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAHoldIsWantedByWhoeverWaitsAtItsGrant", says: "had gone"},
		},
		{
			name:     "a waiter for an earlier name of LockAll goes unnoticed",
			file:     "internal/core/locks/acquire.go",
			old:      "m.touch(t.lock)",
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
			old:      "return nameOf(r.more.awaits)",
			new:      "return r.name",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestLockAllSaysWhichNameItAwaited", says: "Not equal"},
		},
	})
}

func TestWindows(t *testing.T) {
	check(t, []mutant{
		{
			name:     "a window ends with its hold",
			file:     "internal/core/locks/hold.go",
			old:      "max(min(x.windowEnd, m.closeBy), x.promised)",
			new:      "x.promised",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAWindowEndsWithTheLease", says: "is held"},
		},
		{
			name:     "a window counts from its grant",
			file:     "internal/core/locks/acquire.go",
			old:      "m.openWindow(r)",
			new:      "r.more.windowEnd = m.now + r.more.window\nm.openWindow(r)",
			caughtBy: breaks("once"),
		},
		{
			name:     "a late answer lets a try in",
			file:     "internal/core/locks/window.go",
			old:      "r.more.window > 0 &&",
			new:      "false &&",
			caughtBy: breaks("once"),
		},
		{
			name:     "the end of a window is not passed on",
			file:     "internal/core/locks/messages.go",
			old:      "m.tellEnd(to, m.windows.find(msg.Name))",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestTheEndOfAWindowTravelsWithItsName", says: "is held"},
		},
		{
			name:     "a new view does not hear of windows",
			file:     "internal/core/locks/machine.go",
			old:      "m.retellWindows()",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestTheEndOfAWindowOutlivesItsWinner", says: "is held"},
		},
		{
			name:     "the start of a window is not told",
			file:     "internal/core/locks/window.go",
			old:      "m.endWindow(r) })\n\t\tm.tellOpen(r)",
			new:      "m.endWindow(r) })",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestTheWindowOfADeadWinnerLastsUntilItIsDropped", says: "is held"},
		},
		{
			name:     "a window outlasts its dropped winner",
			file:     "internal/core/locks/window.go",
			old:      "min(w.opened.end, m.now), 0",
			new:      "w.opened.end, 0",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestTheWindowOfADeadWinnerLastsUntilItIsDropped", says: "is refused"},
		},
		{
			name:     "a window outlasts the lease",
			file:     "internal/core/locks/machine.go",
			old:      "if r.windowIsOpen() {",
			new:      "if false {",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAWindowThatEndsWithTheLeaseRefusesNoLaterTry", says: "is refused"},
		},
		{
			name:     "a late try keeps its claim",
			file:     "internal/core/locks/window.go",
			old:      "m.fail(l.waiters.first.request, Refused)",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestALateTryDoesNotCostTheNextTick", says: "is waiting"},
		},
		{
			name:     "no window is forgotten",
			file:     "internal/core/locks/window.go",
			old:      "ws.news.Len() > maxWindows",
			new:      "false",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestANodeRemembersBoundedlyManyWindows", says: "should have"},
		},
	})
}
