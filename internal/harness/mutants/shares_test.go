package mutants

import "testing"

func TestShares(t *testing.T) {
	const pkg = "internal/core/shares"
	const caller, plan, loads, retries = pkg + "/caller.go", pkg + "/plan.go", pkg + "/loads.go", pkg + "/retries.go"
	by := func(test, says string) catcher { return catcher{pkg: pkg, test: test, says: says} }
	const (
		crashLoop = "TestACrashLoopCostsOneQuota"
		joins     = "TestJoinsAndLeavesMoveNoMoreThanTheyMust"
		small     = "TestSmallSharesAreSpreadOverTheNodes"
		failing   = "TestAPartThatKeepsFailingIsTriedEverywhereAndDisturbsNoOther"
		broken    = "TestThePartsOfABrokenCallerAreSpreadAndComeBack"
	)
	check(t, []mutant{
		{
			name: "P1 a new caller waits for nobody", file: caller,
			old: "r.acked < c.own.sequence", new: "false", caughtBy: by(crashLoop, "more than one quota"),
		},
		{
			name: "P1 the oldest callers acknowledge", file: caller,
			old: "callers[max(len(callers)-acknowledgers, 0):]", new: "callers[:min(len(callers), acknowledgers)]",
			caughtBy: by(crashLoop, "more than one quota"),
		},
		{
			name: "P1 a new caller takes a sequence number that has been acknowledged", file: caller,
			old: "c.own.sequence, r.sequence, r.acked", new: "c.own.sequence, r.sequence-1", caughtBy: by(crashLoop, "more than one quota"),
		},
		{
			name: "P2 each quota is rounded up", file: plan,
			old: "len(ranked) - 1 - rank", new: "len(ranked) - 1 - 0*rank", caughtBy: by(joins, "uneven"),
		},
		{
			name: "P3 a caller does not keep its parts", file: plan,
			old: "allowed := r.quotas[i]", new: "allowed := 0", caughtBy: by(joins, "more parts have moved"),
		},
		{
			name: "P3 parts above the quota are kept", file: plan,
			old: "allowed < 0", new: "false", caughtBy: by(joins, "uneven"),
		},
		{
			name: "P3 a part that comes back while it stops is forgotten", file: caller,
			old: "case c.runs.has(part):", new: "case false:",
			caughtBy: by("TestAPartThatComesBackWhileItStopsIsStartedAgain", "do not run"),
		},
		{
			name: "P4 nobody raises its priority", file: loads,
			old: "growth < 0", new: "false", caughtBy: by(small, "uneven loads"),
		},
		{
			name: "P4 a caller raises its priority for no gain", file: loads,
			old: "growth < 0", new: "growth <= 0", caughtBy: by("TestTwoCallersOfANodeCountTheirShareOnce", "go on moving"),
		},
		{
			name: "P4 a share is counted more than once", file: loads,
			old: "l.total.add(old.parts, -1)", new: "", caughtBy: by("TestTwoCallersOfANodeCountTheirShareOnce", "Not equal"),
		},
		{
			name: "P5 the back-off does not grow", file: retries,
			old: "2*last.backOff", new: "last.backOff", caughtBy: by(failing, "no back-off"),
		},
		{
			name: "P5 the back-off has no bound", file: retries,
			old: "min(2*last.backOff, maxBackOff)", new: "2*last.backOff",
			caughtBy: by("TestALoneCallerBacksOffAndStartsAfreshAfterALongRun", "Not equal"),
		},
		{
			name: "P5 a part that has failed is not avoided", file: caller,
			old: "r.avoided(now)", new: "r == nil", caughtBy: by(failing, "have not tried"),
		},
		{
			name: "P5 a part is avoided for ever", file: retries,
			old: " && now < r.avoidUntil", new: "", caughtBy: by(broken, "uneven"),
		},
		{
			name: "P5 a part is avoided while it runs", file: caller,
			old: "c.retries.started(part)", new: "", caughtBy: by("TestAnAttemptThatSucceedsAtItsOwnerIsLeftAlone", "has moved"),
		},
		{
			name: "P5 a hung part goes back to its owner", file: caller,
			old: "parts := c.attempts.hung()", new: "var parts []int",
			caughtBy: by("TestAHungPartRunsElsewhereUntilItsFunctionReturns", "does not run"),
		},
		{
			name: "P6 one substitute takes all", file: plan,
			old: "(part+k)%others", new: "k", caughtBy: by(broken, "Not equal"),
		},
		{
			name: "P6 a substitute's count is ignored", file: plan,
			old: "part < callers[i].count && ", new: "",
			caughtBy: by("TestAPartGoesOnlyToACallerWhoseCountIncludesIt", "cannot run the part"),
		},
		{
			name: "P7 many parts start at once", file: caller,
			old: "len(parts) > manyStarts", new: "false",
			caughtBy: by("TestCallersThatJoinAtOnceWaitOnlyForTheirOwnParts", "too many"),
		},
	})
}
