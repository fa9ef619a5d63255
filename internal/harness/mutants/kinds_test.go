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
			old:      "queueKey(s.request.name, s.limit)",
			new:      "queueKey(s.request.name, 0)",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAWaiterKeepsOutNobodyWithAHigherLimit", says: "is waiting"},
		},
		{
			name:     "a search does not keep the turnstile",
			file:     "internal/core/locks/semaphore.go",
			old:      "turnstileKey(s.request.name), false",
			new:      "turnstileKey(s.request.name+s.trackers.memberName(s.trackers.self)), false",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestNobodyWaitsWhileASlotWithinItsLimitIsFree", says: "has the fence"},
		},
		{
			name:     "a wrong guess leads to a wait",
			file:     "internal/core/locks/semaphore.go",
			old:      "} else {\n\t\ts.askMembers()",
			new:      "} else {\n\t\ts.waitForAnySlot()",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestASlotIsWantedOnlyAtAFullSemaphore", says: "wanted while one is free"},
		},
		{
			name:     "a search tries the slots that members have reported",
			file:     "internal/core/locks/slot_tracker.go",
			old:      "taken = taken.with(slots)",
			new:      "_ = slots",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAcquireTakesFewMessagesWhateverTheLimit", says: "messages"},
		},
		{
			name:     "a search waits for a silent member's answer",
			file:     "internal/core/locks/semaphore.go",
			old:      "ts.now+bystanderTimeout",
			new:      "ts.now+100*ts.lease()",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestASearchGoesOnWithoutASilentMember", says: "is waiting"},
		},
		{
			name:     "a search takes a slot that an older wait wants",
			file:     "internal/core/locks/semaphore.go",
			old:      ".without(tr.awaitedBefore(s.wait))",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAFreedSlotGoesToTheOldestWaitThatCanUseIt", says: "is waiting"},
		},
		{
			name:     "a waiting member is not told of a free slot",
			file:     "internal/core/locks/slot_tracker.go",
			old:      "members = members.With(w.member)",
			new:      "_ = w",
			caughtBy: breaks("progress"),
		},
		{
			name:     "the end of a wait is not announced",
			file:     "internal/core/locks/slot_tracker.go",
			old:      "\ttr.announce(w, SlotSet{})\n",
			new:      "",
			caughtBy: breaks("progress"),
		},
		{
			name:     "a wait stays in its view",
			file:     "internal/core/locks/slot_tracker.go",
			old:      "w.local.searchAgain()",
			new:      "_ = w",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestTheSlotsOfADroppedNodeComeBack", says: "should have 2"},
		},
		{
			name:     "a wait wants a slot that its node has lost",
			file:     "internal/core/locks/slot_tracker.go",
			old:      "slotsBelow(s.limit).without(tr.lost)",
			new:      "slotsBelow(s.limit)",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAWaitBehindALostHoldKeepsNobodyElseFromItsSlot", says: "is waiting"},
		},
		{
			name:     "a slot that refused a try is never tried again",
			file:     "internal/core/locks/slot_tracker.go",
			old:      "\t\ttr.refused = SlotSet{}\n",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAWaiterTriesAgainASlotThatNobodyReports", says: "is waiting"},
		},
		{
			name:     "an answer refuses a try that was made after the question",
			file:     "internal/core/locks/semaphore.go",
			old:      " && t.id <= s.search.newestAtAsking",
			new:      "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAnAnswerRefusesNoTryThatWasMadeAfterTheQuestion", says: "is refused"},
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
