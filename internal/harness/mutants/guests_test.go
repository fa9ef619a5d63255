package mutants

import "testing"

// inStory is breaks for the histories of one story, which is quicker where few others can show the bug.
func inStory(story, property string) catcher {
	c := breaks(property)
	c.args = append(c.args, "-story="+story)
	return c
}

// inTargetedStory is for a story that every seed tells, once it is named.
func inTargetedStory(story, property string) catcher {
	c := inStory(story, property)
	c.args = append(c.args, "-histories=600")
	return c
}

func ownTest(pkg, test string) catcher { return catcher{pkg: pkg, test: test, says: "Error Trace"} }

// These are the directories of the two ends of the guest protocol.
const (
	guestDir = "internal/core/guests/guest/"
	hostDir  = "internal/core/guests/host/"
)

func TestGuests(t *testing.T) {
	check(t, []mutant{
		{
			name:     "G1 a guest's waits outlive its session",
			file:     hostDir + "session_table.go",
			old:      "s.releaseUnless((*call).granted) // The waits go first, or they would be granted what the holds free.\n\tfor c := range s.all() {\n\t\ts.release(c)\n\t}",
			new:      "s.releaseUnless(func(c *call) bool { return !c.granted() })",
			caughtBy: inStory("guests in trouble", "invariant"),
		},
		{
			name:     "G1 a guest waits out each address of an old view before it returns to Join",
			file:     guestDir + "session_pool.go",
			old:      "p.dir.afterSilence(p.lastHost)",
			new:      "p.dir.next(p.lastHost)",
			caughtBy: ownTest(guestDir, "TestAGuestTriesJoinBetweenTheSilentAddressesOfAnOldView"),
		},
		{
			name:     "G1 a host ignores the release of a hold",
			file:     hostDir + "machine.go",
			old:      "if c := s.calls[id]; c != nil {",
			new:      "if c := s.calls[id]; c != nil && !c.granted() {",
			caughtBy: inStory("guests in trouble", "progress"),
		},
		{
			name:     "G2 a guest lease goes beyond the host's lease",
			file:     hostDir + "session.go",
			old:      "min(standing.Notice-s.now, lease*7/10)",
			new:      "lease * 7 / 10",
			caughtBy: inTargetedStory("lagging successors", "guest lease"),
		},
		{
			name:     "G2 a host forgets the guest lease",
			file:     hostDir + "session.go",
			old:      "s.lastHeard+length+lease/10",
			new:      "s.lastHeard",
			caughtBy: inStory("handoffs", "guest lease"),
		},
		{
			name:     "G2 a guest counts from the response",
			file:     guestDir + "guest_lease.go",
			old:      "resp.Echo + resp.GuestLease -",
			new:      "now + resp.GuestLease -",
			caughtBy: inStory("handoffs", "guest lease"),
		},
		{
			name:     "G2 a guest allows for no drift",
			file:     guestDir + "guest_lease.go",
			old:      " - maxDrift(resp.GuestLease)",
			new:      "",
			caughtBy: inStory("handoffs", "guest lease"),
		},
		{
			name:     "G2 a renewal overtakes a loss",
			file:     hostDir + "machine.go",
			old:      "\t\tconn.oweResponse()\n\t\treturn resp\n",
			new:      "\t\tconn.oweResponse()\n",
			caughtBy: ownTest("internal/core/guests", "TestNoRenewalOvertakesALoss"),
		},
		{
			name:     "G2 a grant is delivered without a guest lease",
			file:     guestDir + "session.go",
			old:      "if !s.leased() || ",
			new:      "if ",
			caughtBy: ownTest(guestDir, "TestAGrantIsNotDeliveredAfterTheGuestLeaseHasEnded"),
		},
		{
			name:     "G3 a hello lists no holds",
			file:     guestDir + "session.go",
			old:      "hello.Holds = append(hello.Holds, c.id)",
			new:      "hello.Holds = nil",
			caughtBy: ownTest("internal/core/guests", "TestAResumedSessionReportsTheHoldsThatItLacks"),
		},
		{
			name:     "G3 a broken connection ends its session",
			file:     hostDir + "machine.go",
			old:      "{ conn.detach() }",
			new:      "{\n\tif conn.session != nil {\n\t\tm.sessions.end(conn.session, guests.Close{})\n\t}\n\tconn.detach()\n}",
			caughtBy: inStory("guests in trouble", "exclusion"),
		},
		{
			name:     "G3 a wait within a hold fails over",
			file:     guestDir + "session.go",
			old:      " && c.outerSession() != s",
			new:      "",
			caughtBy: ownTest(guestDir, "TestWaitsFailOverAndHoldsStay"),
		},
		{
			name:     "G4 a handoff leaves out the nesting",
			file:     "internal/core/locks/handoff.go",
			old:      "entry.Within = ids[r.within()] //",
			new:      "//",
			caughtBy: ownTest("internal/core/locks", "TestASuccessorFindsADeadlockThroughAnOuterHold"),
		},
		{
			name:     "G4 a successor allows for no drift",
			file:     "internal/core/locks/handoff.go",
			old:      "rc.now + left + left/50",
			new:      "rc.now + left",
			caughtBy: inStory("handoffs", "guest lease"),
		},
		{
			name:     "G4 a successor confirms on a short lease",
			file:     "internal/core/locks/handoff.go",
			old:      " || rc.standing.Until < rc.neededLease",
			new:      "",
			caughtBy: inTargetedStory("lagging successors", "guest lease"),
		},
		{
			name:     "G4 a host leaves with its handoffs unconfirmed",
			file:     hostDir + "handoffs.go",
			old:      " && q.confirmed < h.locks.ConfirmedHandoffs(q.successor)",
			new:      "",
			caughtBy: inStory("handoffs", ""),
		},
		{
			name:     "G4 a host renews a session that it has handed off",
			file:     hostDir + "handoffs.go",
			old:      "\ts.handedOff = true\n",
			new:      "\tdefer func() { s.handedOff = h.more }()\n",
			caughtBy: inStory("handoffs", ""),
		},
		{
			name:     "G4 all sessions are handed off at once",
			file:     hostDir + "handoffs.go",
			old:      "if left--; left < 0 {",
			new:      "if left--; false {",
			caughtBy: ownTest("internal/core/guests", "TestAHostRenewsTheSessionsThatWaitForALaterBatch"),
		},
		{
			name:     "G4 a later batch leaves out a hold that its guest may still count on",
			file:     hostDir + "handoffs.go",
			old:      " && h.locks.Drained() {",
			new:      " {",
			caughtBy: ownTest("internal/core/guests", "TestALaterBatchWaitsForTheGuestLeaseOfAnEndedHold"),
		},
		{
			name:     "G4 a new view cuts the handoffs short",
			file:     "membership/member.go",
			old:      "c.Kind == wire.Prepare && m.needs.HandingOff",
			new:      "false",
			caughtBy: ownTest("membership", "TestANewcomerWaitsForAMembersHandoffs"),
		},
		{
			name:     "G6 a guest pings twice as often while its connection is late",
			file:     guestDir + "pinger.go",
			old:      "if p.streamResumesAt() != wire.Never {",
			new:      "if false {",
			caughtBy: ownTest("internal/core/guests", "TestDatagramsTakeThePlaceOfMostPingsOnTheConnection"),
		},
		{
			name:     "G6 a guest misses its pings when datagrams stop",
			file:     guestDir + "session_pool.go",
			old:      ", s.pinger.streamResumesAt())",
			new:      ")",
			caughtBy: ownTest("internal/core/guests", "TestTheConnectionTakesOverInTimeWhenDatagramsStop"),
		},
		{
			name:     "G4 a host whose first session is idle carries holds into a new view",
			file:     hostDir + "handoffs.go",
			old:      "\th.locks.Freeze()\n",
			new:      "\tfor s := range h.sessions.all() {\nif len(s.calls) > 0 {\nh.locks.Freeze()\n}\nbreak\n}\n",
			caughtBy: inTargetedStory("views between batches", "exclusion"),
		},
		{
			name:     "G4 a host that is done makes no promise",
			file:     hostDir + "machine.go",
			old:      ".more && !m.Done()",
			new:      ".more",
			caughtBy: ownTest("internal/core/guests", "TestAHostWhoseLastGuestsLeaveBeforeTheirBatchMakesPromisesAgain"),
		},
		{
			name:     "G4 a guest is sent on ahead of its handoff",
			file:     hostDir + "handoffs.go",
			old:      "awaitedHandoff{s, h.now + wait}",
			new:      "awaitedHandoff{s, h.now}",
			caughtBy: ownTest("internal/core/guests", "TestEachBatchHasItsOwnTimeToBeConfirmed"),
		},
		{
			name:     "G4 a host with no successor leaves before its guests have stopped",
			file:     hostDir + "shutdown.go",
			old:      "if !sd.locks.Drained() {",
			new:      "if false {",
			caughtBy: ownTest("internal/core/guests", "TestAHostWithNoSuccessorRevokesAndWaitsForTheHolder"),
		},
		{
			name:     "G4 a successor serves guests that it does not allow",
			file:     hostDir + "machine.go",
			old:      "case !m.cfg.AllowGuests && !hello.Command:",
			new:      "case !m.cfg.AllowGuests && !hello.Command && s == nil:",
			caughtBy: ownTest(hostDir, "TestASuccessorThatAllowsNoGuestsServesOnlyTheCommand"),
		},
		{
			name:     "G4 a host frees what it has handed off",
			file:     "internal/core/locks/scheduler.go",
			old:      "if !s.guard.handedOff {",
			new:      "if true {",
			caughtBy: inStory("handoffs", "exclusion"),
		},
		{
			name:     "G4 a host that has handed off joins a later view",
			file:     "internal/core/locks/machine.go",
			old:      "if m.guard.handedOff && !sameView(view, m.view) {",
			new:      "if false {",
			caughtBy: ownTest("internal/core/locks", "TestAHostThatHasHandedOffJoinsNoLaterView"),
		},
		{
			name:     "G4 a successor carries nothing into the next view",
			file:     "internal/core/locks/holds.go",
			old:      "range h.liveInherited() {",
			new:      "range h.liveInherited()[:0] {",
			caughtBy: inStory("handoffs", "invariant"),
		},
	})
}

func TestCloseAndYield(t *testing.T) {
	check(t, []mutant{
		{
			name:     "Close does not wait for holders",
			file:     "internal/core/locks/machine.go",
			old:      "m.holds.closeBlockers == 0 && !m.guard.paused() && m.once.store.Left()",
			new:      "!m.guard.paused()",
			caughtBy: ownTest("mutex", "TestCloseDrainsItsHolders"),
		},
		{
			name:     "Close gives holders no time",
			file:     "internal/core/locks/holds.go",
			old:      "max(h.now+h.lease(), h.standing.Notice)",
			new:      "h.now",
			caughtBy: ownTest("mutex", "TestCloseDrainsItsHolders"),
		},
		{
			name:     "a caller never yields",
			file:     "internal/core/locks/yield.go",
			old:      "if y.contested && ",
			new:      "if false && ",
			caughtBy: ownTest("mutex", "TestACallerYieldsAContendedNameToAPeer"),
		},
		{
			name:     "a caller yields again and again",
			file:     "internal/core/locks/yield.go",
			old:      "y.contested, y.delayed, y.timer = false,",
			new:      "y.contested, y.delayed, y.timer = true,",
			caughtBy: ownTest("mutex", "TestOnlyAContestedNameCostsAWaitAndOnlyOnce"),
		},
		{
			name:     "a caller that has yielded is forgotten",
			file:     "internal/core/locks/yield.go",
			old:      "y.delayed != nil && !y.delayed.idle()",
			new:      "false",
			caughtBy: inStory("contention", "progress"),
		},
	})
}
