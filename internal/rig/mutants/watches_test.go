package mutants

import "testing"

func TestWatches(t *testing.T) {
	const parties, watch = "internal/core/locks/parties.go", "internal/core/locks/watch.go"
	unit := func(test string) catcher { return catcher{pkg: "internal/core/locks", test: test, says: "Error Trace"} }
	check(t, []mutant{
		{
			name: "I1 a member that is named is not waited for", file: parties,
			old: "named&silent == 0 && ", new: "", caughtBy: breaks("inspection"),
		},
		{
			name: "I1 one witness is enough", file: parties,
			old: "m.view.Quorum(witnesses)", new: "witnesses != 0", caughtBy: breaks("inspection"),
		},
		{
			name: "I1 a member without the token rules out the others", file: "tokenring/home.go",
			old: "if m.hasToken(name) {", new: "if true {", caughtBy: breaks("inspection"),
		},
		{
			name: "I1 the token's readers are not named", file: "tokenring/home.go",
			old: "p.Named = l.signers", new: "", caughtBy: breaks("inspection"),
		},
		{
			name: "I1 the slots of a semaphore are not looked into", file: parties,
			old: "range m.cfg.Slots", new: "range 0", caughtBy: unit("TestInspectWaitsForALateHolderOfASemaphore"),
		},
		{
			name: "I1 the command gives up on a late bystander", file: "internal/core/locks/inspect.go",
			old: "!q.Thorough", new: "true", caughtBy: unit("TestOnlyAThoroughInspectionWaitsForAMemberThatCannotHoldTheName"),
		},
		{
			name: "I2 the end of a hold is no news", file: "internal/core/locks/hold.go",
			old: "m.stir(r)", new: "", caughtBy: breaks("watch"),
		},
		{
			name: "I2 a watch stays in its view", file: "internal/core/locks/machine.go",
			old: "m.eachWatch(m.beginWatch)", new: "m.eachWatch(func(w *watch) { m.endWatch(w) })", caughtBy: breaks("watch"),
		},
		{
			name: "I2 late news brings back an old holder", file: watch,
			old: "e.Fence < w.newest", new: "false", caughtBy: unit("TestAWatchNeverGoesBackToAnEarlierHolder"),
		},
	})
}
