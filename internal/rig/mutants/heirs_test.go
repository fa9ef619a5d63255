package mutants

import "testing"

func TestNestingInAHandoff(t *testing.T) {
	check(t, []mutant{
		{
			name:     "a handoff leaves out the nesting",
			file:     "internal/core/locks/handoff.go",
			old:      "entry.Within = ids[r.within()] //",
			new:      "//",
			caughtBy: ownTest("internal/core/locks", "TestASuccessorFindsADeadlockThroughAnOuterHold"),
		},
	})
}
