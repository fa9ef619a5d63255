package mutants

import "testing"

func TestHeirsAndTheCommand(t *testing.T) {
	check(t, []mutant{
		{
			name:     "a will leaves out the nesting",
			file:     "internal/core/locks/encoding.go",
			old:      "nested { //",
			new:      "nested && false { //",
			caughtBy: ownTest("internal/core/locks", "TestASuccessorFindsADeadlockThroughAnOuterHold"),
		},
		{
			name:     "an heir serves guests that it does not allow",
			file:     "internal/core/guests/host.go",
			old:      "case !h.cfg.Allow && !hello.Command:",
			new:      "case !h.cfg.Allow && !hello.Command && s == nil:",
			caughtBy: catcher{pkg: "internal/core/guests", test: "TestAnHeirThatTakesNoGuestsServesOnlyTheCommand", says: "wrong guest"},
		},
	})
}
