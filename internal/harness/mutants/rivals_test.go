package mutants

import "testing"

// These bugs let a second cluster be founded while the first one still grants.
func TestRivals(t *testing.T) {
	rival := func(test string) catcher { return catcher{pkg: "membership", test: test, says: "two clusters grant"} }
	check(t, []mutant{
		{
			name:     "S2 a listed node with no Expect makes up the number of seeds",
			file:     "membership/census.go",
			old:      "2*len(c.names(isSeed))",
			new:      "2*len(c.names(func(s *wire.Status) bool { return isSeed(s) || l.Has(s.Name) }))",
			caughtBy: rival("TestAFormerSeedDoesNotMakeUpTheNumberOfSeeds"),
		},
		{
			name:     "S2 a node with a roster makes up the number of seeds",
			file:     "membership/census.go",
			old:      "2*len(c.names(isSeed))",
			new:      "2*len(c.names(actsAsSeed))",
			caughtBy: rival("TestTheLastSeedFoundsNothingWithANodeThatHasARoster"),
		},
		{
			name:     "S2 founders disregard the newer list of a former seed",
			file:     "membership/census.go",
			old:      "c.newest.Has(s.Name) && l.Chosen()",
			new:      "false && l.Chosen()",
			caughtBy: rival("TestFoundersGoByTheNewerListOfAFormerSeed"),
		},
		{
			name:     "S2 nodes outside Join help to outnumber it",
			file:     "membership/peers.go",
			old:      "p != nil && p.source&fromJoin != 0",
			new:      "p != nil",
			caughtBy: rival("TestNodesOutsideJoinDoNotHelpToOutnumberIt"),
		},
		{
			name:     "V4 a first view has its proposer's lease",
			file:     "membership/founder.go",
			old:      "c.firstLease(f.cfg.Lease)",
			new:      "f.cfg.Lease",
			caughtBy: rival("TestALongerLeaseNeedsHalfOfTheSeeds/in_a_first_view"),
		},
		{
			name:     "V4 too few seeds change the lease",
			file:     "membership/planner.go",
			old:      "sameLease && includeHalfOf(v.Seeds, members)",
			new:      "sameLease",
			caughtBy: rival("TestALongerLeaseNeedsHalfOfTheSeeds/while_a_seed_restarts"),
		},
	})
}
