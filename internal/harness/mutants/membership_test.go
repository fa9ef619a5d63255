package mutants

import "testing"

// breaks is the simulator, which must find a history that breaks the given property.
func breaks(property string) catcher {
	return catcher{
		pkg: "internal/harness/sim", test: "TestHistories", says: "broken property: " + property,
		args: []string{"-histories=12000", "-property=" + property},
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
			file:     "membership/proposer.go",
			old:      "c.Proposal != nil && c.Prior > r.priorBallot",
			new:      "false",
			caughtBy: ownTest("membership", "TestAProposerAdoptsTheViewThatWasAccepted"),
		},
		{
			name:     "V1 an acceptor breaks its promise",
			file:     "membership/acceptor.go",
			old:      "if c.Ballot >= a.promised {",
			new:      "if c.Ballot >= a.promised || c.Kind == wire.Accept {",
			caughtBy: ownTest("membership", "TestAnAcceptorKeepsItsPromise"),
		},
		{
			name:     "V2 a dead link is left in the view",
			file:     "membership/detector.go",
			old:      "core := largestClique(d.links, d.links[g.self], g.canRenew)",
			new:      "core := d.links[g.self]",
			caughtBy: breaks("progress"),
		},
		{
			name:     "V2 a view begins that a silent member will sit out",
			file:     "membership/proposer.go",
			old:      "return alive == current.Everyone()",
			new:      "return true",
			caughtBy: ownTest("membership", "TestNoViewBeginsThatASilentMemberWouldSitOut"),
		},
		{
			name:     "V2 a member that has moved asks for no view",
			file:     "membership/member.go",
			old:      "return m.moved() || m.acceptor.accepted",
			new:      "return m.acceptor.accepted",
			caughtBy: ownTest("membership", "TestAMemberThatMovesGetsAViewWithItsNewAddress"),
		},
		{
			name:     "V3 a node consents to its drop and keeps its lease",
			file:     "membership/review.go",
			old:      "\tm.lease.end()\n",
			new:      "",
			caughtBy: ownTest("membership", "TestANodeThatLeavesGivesUpItsLeaseFirst"),
		},
		{
			name:     "V4 a shorter lease shortens the wait at once",
			file:     "membership/planner.go",
			old:      "return algorithm, lease, max(wait, lease)",
			new:      "return algorithm, lease, lease + 0*wait",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "V5 rival clusters never merge",
			file:     "membership/transition.go",
			old:      "if rival != nil {",
			new:      "if false {",
			caughtBy: breaks("self-healing"),
		},
	})
}

func TestLeases(t *testing.T) {
	check(t, []mutant{
		{
			name:     "L1 a lease counts from the answer, not from the ping",
			file:     "membership/member.go",
			old:      "max(m.acks.received[from], sent)",
			new:      "m.now",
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
			file:     "membership/lease.go",
			old:      "v.Quorum(members) && ",
			new:      "",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "L2 a renewal revives the holds of a lapsed lease",
			file:     "membership/lease.go",
			old:      "l.tenure++",
			new:      "",
			caughtBy: ownTest("membership", "TestALapseEndsTheTenure"),
		},
		{
			name:     "L2 a holder gets no notice",
			file:     "membership/lease.go",
			old:      "until - v.Lease/10",
			new:      "until",
			caughtBy: breaks("notice"),
		},
		{
			name:     "L2 holders count on the time of their notice",
			file:     "membership/machine.go",
			old:      "Notice: m.lease.notice}",
			new:      "Notice: m.lease.until}",
			caughtBy: ownTest("membership", "TestALapseEndsTheTenure"),
		},
		{
			name:     "L3 an acceptor does not wait for a lease to run out",
			file:     "membership/acceptor.go",
			old:      "if g.now < a.acks.expiry(g.view, dropped) {",
			new:      "if false {",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "L4 an acceptor goes on acknowledging",
			file:     "membership/member.go",
			old:      "if m.acceptor.accepted != nil { // Rule L4.",
			new:      "if false {",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "L5 a new view forgets earlier acknowledgements",
			file:     "membership/lease.go",
			old:      "[]wire.Time{now}",
			new:      "[]wire.Time{longAgo}",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "L6 a node that hears no quorum does not know it",
			file:     "membership/detector.go",
			old:      "d.stranded, d.suspects, d.accused = core == 0, 0, 0",
			new:      "d.stranded, d.suspects, d.accused = false, 0, 0",
			caughtBy: breaks("progress"),
		},
	})
}
