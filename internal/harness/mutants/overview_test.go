package mutants

import "testing"

func TestOverview(t *testing.T) {
	unit := func(test string) catcher { return catcher{pkg: "internal/core/locks", test: test, says: "Error Trace"} }
	check(t, []mutant{
		{
			name: "a scan counts a lock again after it has moved", file: "internal/core/locks/scanner.go",
			old: "l.scanned != s.number", new: "true", caughtBy: unit("TestAScanReadsALargeTableInStepsAndEachLockOnce"),
		},
		{
			name: "a scan reads the whole table in one step", file: "internal/core/locks/scanner.go",
			old: "max(end-scanStep, 0)", new: "0", caughtBy: unit("TestScansAreSharedAndBounded"),
		},
		{
			name: "a slow answer is sent in a later view", file: "internal/core/queries/slow.go",
			old: "view != s.installs", new: "view > s.installs",
			caughtBy: catcher{pkg: "internal/core/locks", test: "TestASlowAnswerStaysInItsView", says: "index out of range"},
		},
		{
			name: "an overview asks only about the longest waits", file: "internal/core/locks/overview.go",
			old: "range o.rankings {", new: "range o.rankings[:LongestHolds] {", caughtBy: breaks("overview"),
		},
		{
			name: "an overview waits twice for a silent member", file: "internal/core/locks/overview.go",
			old: "slices.Contains(o.result.Silent, o.memberName(member))", new: "false", caughtBy: unit("TestAnOverviewWaitsForASilentMemberOnce"),
		},
	})
}
