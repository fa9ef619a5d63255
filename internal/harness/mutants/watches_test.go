package mutants

import "testing"

func TestWatches(t *testing.T) {
	unit := func(test string) catcher { return catcher{pkg: "internal/core/locks", test: test, says: "Error Trace"} }
	check(t, []mutant{
		{
			name: "I1 a member that is named is not waited for", file: "internal/core/locks/inspect.go",
			old: " && named&results.Silent == 0", new: "", caughtBy: breaks("inspection"),
		},
		{
			name: "I1 one witness is enough", file: "internal/core/locks/inspect.go",
			old: "view.Quorum(witnesses)", new: "witnesses != 0", caughtBy: breaks("inspection"),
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
			name: "I1 the slots of a semaphore are not looked into", file: "internal/core/locks/inspect.go",
			old: "range in.cfg.Slots", new: "range 0", caughtBy: unit("TestInspectWaitsForALateHolderOfASemaphore"),
		},
		{
			name: "I1 the command gives up on a late bystander", file: "internal/core/locks/inspect.go",
			old: "!q.Thorough", new: "true", caughtBy: unit("TestOnlyAThoroughInspectionWaitsForAMemberThatCannotHoldTheName"),
		},
		{
			name: "I2 subscribers are not told that a hold has ended", file: "internal/core/locks/holds.go",
			old: "h.server.MarkDirty(t.lock.key)", new: "if event == Granted {\nh.server.MarkDirty(t.lock.key)\n}", caughtBy: breaks("watch"),
		},
		{
			name: "I2 a watch stays in its view", file: "internal/core/queries/client.go",
			old: "c.restart(c.subscriptions[id])", new: "c.subscriptions[id].Results = newResults(c.members)", caughtBy: breaks("watch"),
		},
		{
			name: "I1 an inherited slot is not listed", file: "internal/core/locks/table.go",
			old: "if hidden(key) {", new: "if false {", caughtBy: unit("TestInspectFindsAnInheritedSlot"),
		},
		{
			name: "a member evicts again in a new view", file: "internal/core/locks/evict.go",
			old: "delete(pending, ev.memberName(member))", new: "",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestAnEvictionAsksOnlyTheSilentAgainInANewView", says: "is evicted"},
		},
		{
			name: "I2 a late answer brings back an old holder", file: "internal/core/locks/watch.go",
			old: "e.Fence < w.newestWriter", new: "false", caughtBy: unit("TestAWatchNeverGoesBackToAnEarlierHolder"),
		},
	})
}
