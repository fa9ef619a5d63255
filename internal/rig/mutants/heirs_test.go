package mutants

import "testing"

func TestNestingInAHandoff(t *testing.T) {
	check(t, []mutant{
		{
			name:     "a will leaves out the nesting",
			file:     "internal/core/locks/encoding.go",
			old:      "nested { //",
			new:      "nested && false { //",
			caughtBy: ownTest("internal/core/locks", "TestASuccessorFindsADeadlockThroughAnOuterHold"),
		},
	})
}
