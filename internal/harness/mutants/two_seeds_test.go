package mutants

import "testing"

// These bugs keep a cluster shut although two of three seeds are healthy and connected.
func TestTwoSeeds(t *testing.T) {
	shut := func(test string) catcher { return catcher{pkg: "membership", test: test, says: "does not grant"} }
	check(t, []mutant{
		{
			name:     "S4 members that hear too few of each other stay in their view",
			file:     "membership/member.go",
			old:      "!m.detector.stranded && m.halfOfList(",
			new:      "m.view.Quorum(m.heard) && m.halfOfList(",
			caughtBy: shut("TestTwoSeedsLeaveAViewWhoseLinksAreBroken"),
		},
		{
			name:     "S4 members wait for a seed that cannot save the list",
			file:     "membership/member.go",
			old:      "&^ m.acks.seeds\n",
			new:      "& 0\n",
			caughtBy: shut("TestTwoSeedsFoundWithoutOneThatCannotSaveTheList"),
		},
		{
			name:     "S2 a first view has nodes that lack links",
			file:     "membership/forming.go",
			old:      "\t\tc.omitUnlinked()\n",
			new:      "",
			caughtBy: shut("TestTwoSeedsFoundWithoutNodesThatReachOnlyOneOfThem"),
		},
		{
			name:     "N1 the saved floor of a member that has crashed is forgotten",
			file:     "membership/fences.go",
			old:      "func noteFloors(g *group) {\n",
			new:      "func noteFloors(g *group) {\n\tclear(g.floors)\n",
			caughtBy: shut("TestASeedThatRestartsIsAdmittedWhileAnotherCannotSave"),
		},
	})
}
