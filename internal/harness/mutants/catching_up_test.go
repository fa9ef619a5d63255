package mutants

import "testing"

// These bugs make a node slow to catch up with its clock or its roster.
func TestCatchingUp(t *testing.T) {
	check(t, []mutant{
		{
			name:     "N2 a leader overlooks the floor that it has just raised",
			file:     "membership/review.go",
			old:      "m.announce() // Its own promise",
			new:      "// Its own promise",
			caughtBy: ownTest("membership", "TestALoneNodeWithNoDiskFollowsTheClockInOneView"),
		},
		{
			name:     "S8 a node backs off while the founders wait for it",
			file:     "membership/roster_reader.go",
			old:      "hint = listComplete",
			new:      "hint = peerListed",
			caughtBy: ownTest("membership", "TestANodeThatHasBackedOffReadsAgainWhenAClusterCouldForm"),
		},
	})
}
