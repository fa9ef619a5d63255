package mutants

import "testing"

func TestHeirsAndTheCommand(t *testing.T) {
	window := catcher{pkg: "internal/core/locks", test: "TestAWindowGoesToTheHeirWithItsHold", says: "is held"}
	restart := catcher{pkg: "internal/core/guests", test: "TestTheCommandStopsAtOnceIfItsHostMayFormWithoutWaiting", says: "the hold is wrong"}
	check(t, []mutant{
		{
			name:     "the command goes on after its host has restarted",
			file:     "internal/core/guests/host.go",
			old:      "News{Farewell: Forgotten,",
			new:      "News{Farewell: Gone,",
			caughtBy: restart,
		},
		{
			name:     "the command stops at the word of any member",
			file:     "internal/core/guests/visit.go",
			old:      " && l.Addr == v.backer",
			new:      "",
			caughtBy: restart,
		},
		{
			name:     "a will leaves out the window",
			file:     "internal/core/locks/encoding.go",
			old:      "if r.windowIsOpen() {",
			new:      "if false {",
			caughtBy: window,
		},
		{
			name:     "a will leaves out the nesting",
			file:     "internal/core/locks/encoding.go",
			old:      "nested { //",
			new:      "nested && false { //",
			caughtBy: catcher{pkg: "internal/rig/sim", test: "TestADeadlockThroughInheritedHoldsIsFound", says: "still has the call"},
		},
		{
			name:     "a host ends a window that it has bequeathed",
			file:     "internal/core/locks/bequest.go",
			old:      "m.timers.Stop(x.windowTimer)\n\t\tx.windowTimer, x.windowEnd = nil, 0",
			new:      "_ = x",
			caughtBy: window,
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
