package mutants

import "testing"

func TestOnce(t *testing.T) {
	const dir, guest = "internal/core/windows/", hostDir + "session.go"
	unit := func(test, says string) catcher { return catcher{pkg: "internal/core/locks", test: test, says: says} }
	check(t, []mutant{
		{
			name: "O1 a window is granted before it is stored", file: dir + "replicator.go",
			old: "2*e.copies.in(r.views).stored.Len() > len(r.peers)", new: "true",
			caughtBy: inTargetedStory("once with faults", "once"),
		},
		{
			name: "O1 a call opens no window again in a new view", file: "internal/core/locks/once.go",
			old: "c.fence = 0", new: "",
			caughtBy: unit("TestACallKeepsTheLockWhileAViewInterruptsItsWindow", "is waiting"),
		},
		{
			name: "O2 a window is not passed on with its name", file: dir + "replicator.go",
			old: "r.peers[to].sendRecord(e)", new: "_ = e",
			caughtBy: unit("TestAWindowIsSentAheadOfItsName", "is held"),
		},
		{
			name: "O3 a member judges before it has the records", file: dir + "readiness.go",
			old: "r.complete == algo.Everyone(len(r.previous)) || anyReady && 2*heard >= size", new: "anyReady || heard >= 0*size",
			caughtBy: unit("TestANewMemberJudgesNoCallBeforeItHasTheRecords", "is held"),
		},
		{
			name: "O3 a new view passes no records on", file: dir + "sender.go",
			old: "t.buckets |= 1 << b", new: "",
			caughtBy: inTargetedStory("once in a rollout", "once"),
		},
		{
			name: "O4 a node closes without passing its records on", file: dir + "departure.go",
			old: "d.records.len() == 0 || staying == 0", new: "true",
			caughtBy: unit("TestANodeThatClosesPassesItsWindowsOn", "the only copy"),
		},
		{
			name: "O5 a caller is refused its own window", file: dir + "judge.go",
			old: "e.Caller != c.Caller && e.covers", new: "e.covers",
			caughtBy: inTargetedStory("once with faults", "once"),
		},
		{
			name: "O5 a member that gives up leaves its window", file: "internal/core/locks/once_call.go",
			old: "c.locks.store.Withdraw(c.Name, c.Caller, c.Length)", new: "",
			caughtBy: inTargetedStory("once each tick", "once"),
		},
		{
			name: "O5 a guest that gives up leaves its window", file: guest,
			old: "s.locks.WithdrawWindow(w.Name, w.Caller, w.Window)", new: "_ = w",
			caughtBy: inTargetedStory("once each tick", "once"),
		},
		{
			name: "O5 a caller that may have won gives up without a quorum", file: "internal/core/locks/once_call.go",
			old: "c.recorded && c.locks.now < c.Latest+c.Length", new: "false",
			caughtBy: inTargetedStory("once with faults", "once"),
		},
		{
			name: "a rival that only asks refuses a call", file: "internal/core/locks/once.go",
			old: "c != nil && !c.confirmed", new: "false && c != nil",
			caughtBy: unit("TestAGrantThatNeverReachesItsGuestRefusesNobody", "is refused"),
		},
		{
			name: "O6 a window counts from its grant", file: dir + "judge.go",
			old: "Start: c.Latest,", new: "Start: now,",
			caughtBy: unit("TestAWindowCountsFromItsCall", "is refused"),
		},
		{
			name: "O6 a copy allows for no drift", file: dir + "record.go",
			old: "r.Start + r.Length + drift(r.Length)", new: "r.Start + r.Length",
			caughtBy: unit("TestACopyOfAWindowAllowsForASlowerClock", "is held"),
		},
		{
			name: "O7 a call older than a forgotten window is granted", file: dir + "judge.go",
			old: "case j.mayPrecede(c.Earliest, rs.forgotten):", new: "case false:",
			caughtBy: unit("TestACallOlderThanAForgottenWindowFails", "is held"),
		},
		{
			name: "O7 a new window hides the end of a forgotten one", file: dir + "judge.go",
			old: "r.Prior = max(r.Prior, rs.forgotten)", new: "",
			caughtBy: unit("TestAWithdrawnWindowDoesNotHideAForgottenOne", "is held"),
		},
		{
			name: "O7 a call of any age gets its confirmed window again", file: dir + "judge.go",
			old: "case j.mayPrecede(c.Earliest, rs.forgotten):", new: "case j.mayPrecede(c.Earliest, rs.forgotten) && !(j.owns(c) && e.Flags&Confirmed != 0):",
			caughtBy: unit("TestAWindowThatMostMembersMissedIsNotGrantedAfterAForgottenOne", "is held"),
		},
		{
			name: "O7 the table has no limit", file: dir + "judge.go",
			old: "!stands && j.full()", new: "false",
			caughtBy: unit("TestAFullTableFailsNewNamesAndForgetsNothingEarly", "is held"),
		},
	})
}
