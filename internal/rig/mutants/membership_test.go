package mutants

import "testing"

// breaks is the simulator, which must find a history that breaks the given promise.
func breaks(promise string) catcher {
	return catcher{
		pkg: "internal/rig/sim", test: "TestHistories", says: "broken promise: " + promise,
		args: []string{"-histories=12000", "-promise=" + promise},
	}
}

func TestViews(t *testing.T) {
	check(t, []mutant{
		{
			name:     "V1 either half is a quorum",
			file:     "internal/wire/view.go",
			old:      " && s.Has(0)",
			new:      "",
			caughtBy: breaks("agreement"),
		},
		{
			name:     "V1 a proposer ignores what was accepted",
			file:     "internal/core/views/agree.go",
			old:      "c.Proposal != nil && c.Prior > r.prior",
			new:      "false",
			caughtBy: breaks("agreement"),
		},
		{
			name:     "V1 an acceptor breaks its promise",
			file:     "internal/core/views/agree.go",
			old:      "if c.Ballot >= st.Promised {",
			new:      "if c.Ballot >= st.Promised || c.Kind == wire.Accept {",
			caughtBy: catcher{pkg: "membership", test: "TestAnAcceptorKeepsItsPromise", says: "accepted a lower ballot"},
		},
		{
			name:     "V2 a dead link is left in the view",
			file:     "internal/core/views/suspect.go",
			old:      "largestClique(s.links, s.links[s.self]&^s.restarting)",
			new:      "s.links[s.self] &^ s.restarting",
			caughtBy: breaks("progress"),
		},
		{
			name:     "V2 a view begins that a silent member will sit out",
			file:     "internal/core/views/agree.go",
			old:      "return alive == v.Everyone()",
			new:      "return true",
			caughtBy: catcher{pkg: "membership", test: "TestNoViewBeginsThatASilentMemberWouldSitOut", says: "had the silent member"},
		},
		{
			name:     "F3 a node that cannot save does not say so",
			file:     "internal/core/views/machine.go",
			old:      "wire.Pong) && p != nil",
			new:      "wire.Pong) && false && p != nil",
			caughtBy: catcher{pkg: "membership", test: "TestFullDisksAreNamedAsTheCause", says: "does not contain"},
		},
		{
			name:     "V3 a node consents to its drop and keeps its lease",
			file:     "internal/core/views/close.go",
			old:      "m.endLease()",
			new:      "",
			caughtBy: catcher{pkg: "membership", test: "TestANodeThatLeavesGivesUpItsLeaseFirst", says: "with a lease"},
		},
		{
			name:     "V4 a shorter lease shortens the wait at once",
			file:     "internal/core/views/next.go",
			old:      "return algorithm, lease, max(wait, lease)",
			new:      "return algorithm, lease, lease + 0*wait",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "a view reuses the fences of the one before",
			file:     "internal/core/views/next.go",
			old:      "Base: v.Base + wire.FenceRange,",
			new:      "Base: v.Base,",
			caughtBy: breaks("fencing"),
		},
	})
}

func TestLeases(t *testing.T) {
	check(t, []mutant{
		{
			name:     "L2 a lapse behind a failing disk goes unnoticed",
			file:     "internal/core/views/machine.go",
			old:      "m.checkPublishedLease()",
			new:      "",
			caughtBy: catcher{pkg: "membership", test: "TestALeaseThatLapsesWhileTheDiskFailsEndsItsTerm", says: "Should not be"},
		},
		{
			name:     "L1 a lease counts from the answer, not from the ping",
			file:     "internal/core/views/lease.go",
			old:      "m.renew(from, c.Echo.Sent)",
			new:      "m.renew(from, m.now)",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "L1 there is no margin for drift",
			file:     "internal/wire/view.go",
			old:      "return lease / 40",
			new:      "return 0",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "L1 one acknowledgement renews a lease",
			file:     "internal/core/views/lease.go",
			old:      "v.Quorum(since) && m.now < notice",
			new:      "since != 0 && m.now < notice",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "L2 a renewal revives the holds of a lapsed lease",
			file:     "internal/core/views/lease.go",
			old:      "l.term++",
			new:      "",
			caughtBy: catcher{pkg: "membership", test: "TestALapseEndsTheTerm", says: "valid again"},
		},
		{
			name:     "L2 a holder gets no notice",
			file:     "internal/core/views/lease.go",
			old:      "until - v.Lease/10;",
			new:      "until;",
			caughtBy: breaks("notice"),
		},
		{
			name:     "L2 holders count on the time of their notice",
			file:     "internal/core/views/machine.go",
			old:      "Notice: m.lease.notice}",
			new:      "Notice: m.lease.until}",
			caughtBy: ownTest("membership", "TestALapseEndsTheTerm"),
		},
		{
			name:     "L3 an acceptor does not wait for a lease to run out",
			file:     "internal/core/views/agree.go",
			old:      "if m.now < m.backedUntil(out) {",
			new:      "if false {",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "L4 an acceptor goes on acknowledging",
			file:     "internal/core/views/lease.go",
			old:      "if m.state.Accepted != nil {",
			new:      "if false {",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "L5 a new view forgets earlier acknowledgements",
			file:     "internal/core/views/view.go",
			old:      "slices.Repeat([]wire.Time{m.now}, size)",
			new:      "slices.Repeat([]wire.Time{longAgo}, size)",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "L6 a node that hears no quorum does not know it",
			file:     "internal/core/views/suspect.go",
			old:      "twin || !v.Quorum(core)",
			new:      "twin || v.Quorum(0)",
			caughtBy: breaks("progress"),
		},
	})
}

func TestForming(t *testing.T) {
	check(t, []mutant{
		{
			name:     "F1 a node stays in a view that has no quorum left",
			file:     "internal/core/views/view.go",
			old:      "!m.leased() && !v.Quorum(possible)",
			new:      "false && !v.Quorum(possible)",
			caughtBy: breaks("self-healing"),
		},
		{
			name:     "F1 rival clusters never merge",
			file:     "internal/core/views/view.go",
			old:      "if s.Leased && s.View.Cluster != v.Cluster &&",
			new:      "if false &&",
			caughtBy: breaks("self-healing"),
		},
		{
			name:     "F2 a cluster forms without a remembered name",
			file:     "internal/core/views/form.go",
			old:      " && c.missing == nil",
			new:      "",
			caughtBy: catcher{pkg: "membership", test: "TestADroppedNodeFoundsNothingWithoutTheNamesThatItRemembers", says: "founded a rival"},
		},
		{
			name:     "F2 a cluster forms of fewer than Expect",
			file:     "internal/core/views/form.go",
			old:      " && c.counted >= m.cfg.Expect",
			new:      "",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F2 forming takes its fences from the clock alone",
			file:     "internal/core/views/form.go",
			old:      "latestBase), c.past.Floor, 1)",
			new:      "latestBase), 1)",
			caughtBy: breaks("self-healing"), // Those who remember refuse to vote.
		},
		{
			name:     "F3 a restarted member takes part in the view whose locks it forgot",
			file:     "internal/core/views/machine.go",
			old:      "m.silence = now + outlast(saved.View.Wait)",
			new:      "",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F3 a restarted member does not wait for what it promised",
			file:     "internal/core/views/machine.go",
			old:      "m.silence = now + outlast(saved.View.Wait)",
			new:      "m.silence = now + 1",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F3 a member consents to its drop during its silence",
			file:     "internal/core/views/close.go",
			old:      " && m.silence == 0",
			new:      "",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F3 a member that keeps restarting is never dropped",
			file:     "internal/core/views/suspect.go",
			old:      "s.links[s.self]&^s.restarting",
			new:      "s.links[s.self]",
			caughtBy: breaks("progress"),
		},
		{
			name:     "F3 a node answers before it has saved",
			file:     "internal/core/views/machine.go",
			old:      "m.out.Send = m.excuses()",
			new:      "",
			caughtBy: catcher{pkg: "membership", test: "TestNothingIsSaidThatWasNotSaved", says: "could forget"},
		},
		{
			name:     "F4 a recovery does not wait for old leases",
			file:     "internal/core/views/recover.go",
			old:      "r.begun, r.ready = true, m.now+outlast(m.longestLease())",
			new:      "r.begun, r.ready = true, m.now",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F1 copies of a node all go on",
			file:     "internal/core/views/view.go",
			old:      "if s.Leased && s.Name == m.cfg.Name &&",
			new:      "if false &&",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F2 founders do not wait for a silent address",
			file:     "internal/core/views/form.go",
			old:      "m.silentPeer() != nil ||",
			new:      "false ||",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F2 a node listens while it cannot save",
			file:     "internal/core/views/machine.go",
			old:      "d.deaf || err != nil",
			new:      "d.deaf && err == nil",
			caughtBy: catcher{pkg: "membership", test: "TestANodeListensAgainOnceItCanSave", says: "founded a rival"},
		},
		{
			name:     "F2 founders overlook a member that cannot save",
			file:     "internal/core/views/find.go",
			old:      "p.alive || m.awaitsDisk(p) ||",
			new:      "p.alive ||",
			caughtBy: catcher{pkg: "membership", test: "TestNoClusterFormsBesideAMemberThatLacksOnlyItsDisk", says: "founded a rival"},
		},
		{
			name:     "F2 a node listens during its first write",
			file:     "internal/core/views/machine.go",
			old:      "m.disk.behind && cfg.Save != nil",
			new:      "false",
			caughtBy: catcher{pkg: "membership", test: "TestANodeListensOnlyOnceItsFirstWriteIsOver", says: "founded a rival"},
		},
		{
			name:     "F2 a restart at a silent address ends the doubt",
			file:     "internal/core/views/peers.go",
			old:      "max(p.sought, p.answered)",
			new:      "max(p.sought)",
			caughtBy: catcher{pkg: "membership", test: "TestARestartAtASilentAddressDoesNotEndTheDoubt", says: "founded a rival"},
		},
		{
			name:     "F2 a silent member is forgotten within two leases",
			file:     "internal/core/views/peers.go",
			old:      " || m.silent(p))",
			new:      ")",
			caughtBy: catcher{pkg: "membership", test: "TestASilentMemberIsRememberedForTwoLongLeases", says: "founded a rival"},
		},
		{
			name:     "F2 founders wait for a dropped member that cannot save",
			file:     "internal/core/views/find.go",
			old:      "s.Past.Base > p.seat",
			new:      "false",
			caughtBy: catcher{pkg: "membership", test: "TestADroppedMemberThatCannotSaveHoldsNobodyBack", says: "never founded"},
		},
		{
			name:     "F2 founders tire of a member that cannot save",
			file:     "internal/core/views/find.go",
			old:      "since = max(since, p.ailed)",
			new:      "_ = since",
			caughtBy: catcher{pkg: "membership", test: "TestNoClusterFormsBesideAMemberThatLacksOnlyItsDisk", says: "founded a rival"},
		},
		{
			name:     "F2 a member that cannot save speaks only when asked",
			file:     "internal/core/views/machine.go",
			old:      "out.Kind == wire.Ping || ",
			new:      "",
			caughtBy: catcher{pkg: "membership", test: "TestNoClusterFormsBesideAMemberThatLacksOnlyItsDisk", says: "founded a rival"},
		},
		{
			name:     "F2 founders overlook a running node that they cannot reach",
			file:     "internal/core/views/form.go",
			old:      "running: m.runningPeer()",
			new:      "running: m.leasedPeer()",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F4 a recovery overlooks a node that is alive but unheard",
			file:     "internal/core/views/recover.go",
			old:      "p := m.findPeer(m.stirs); p != nil",
			new:      "p := m.findPeer(m.stirs); false",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F4 a recovery drops votes before it has waited",
			file:     "internal/core/views/recover.go",
			old:      "case r.id == 0 && m.await(r.ready):",
			new:      "case r.id == 0:",
			caughtBy: breaks("self-healing"),
		},
		{
			name:     "V2 a member that has moved asks for no view",
			file:     "internal/core/views/agree.go",
			old:      "(m.seat.resting || m.moved())",
			new:      "m.seat.resting",
			caughtBy: breaks("progress"),
		},
	})
}
