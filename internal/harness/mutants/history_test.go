package mutants

import "testing"

func TestHistory(t *testing.T) {
	const dir = "internal/core/history"
	unit := func(test string) catcher { return catcher{pkg: dir, test: test, says: "Error Trace"} }
	whole := func(test string) catcher { return catcher{pkg: "mutex", test: test, says: "Error Trace"} }
	check(t, []mutant{
		{
			name: "H1 the end of a known hold waits for the rate", file: dir + "/machine.go",
			old: "urgent || ", new: "", caughtBy: unit("TestAQueryFindsTheRecordsThatWaitToBeSent"),
		},
		{
			name: "H1 a flood is sent as it comes", file: dir + "/machine.go",
			old: "m.sent.allow(now, sendRate)", new: "true", caughtBy: unit("TestAFloodDisplacesOnlyItsLike/one_stem"),
		},
		{
			name: "H1 a short hold is recorded", file: "internal/core/locks/history.go",
			old: "due > rec.now", new: "false", caughtBy: whole("TestShortLocksLeaveNoHistory"),
		},
		{
			name: "H2 nothing is sent again in a new view", file: "internal/core/locks/history.go",
			old: "Unacknowledged: unacknowledged,", new: "", caughtBy: breaks("history"),
		},
		{
			name: "H2 only the latest records are sent again", file: dir + "/view.go",
			old: "e != nil {", new: "e != nil && e.end > c.LeasedUntil-doubtfulLeases*m.view.Lease {",
			caughtBy: unit("TestAnEndThatWasNotAcknowledgedIsSentAgainHoweverOld"),
		},
		{
			name: "H2 the last records of a dead member are not passed on", file: dir + "/view.go",
			old: "ownerGone && ", new: "false && ownerGone && ", caughtBy: unit("TestARecordThatReachedOneMemberReachesAll"),
		},
		{
			name: "H3 the hold of a dead member goes on", file: dir + "/view.go",
			old: "\tm.presumeEnded(c)\n", new: "", caughtBy: breaks("history"),
		},
		{
			name: "H3 a presumed end overrules a successor", file: dir + "/record.go",
			old: "r.Moves != old.Moves", new: "false", caughtBy: unit("TestAHoldGoesOnAtItsSuccessor"),
		},
		{
			name: "H3 a host records the end of a hold that it has handed off", file: "internal/core/locks/history.go",
			old: "rec.guard.handedOff || ", new: "", caughtBy: whole("TestHistoryOutlivesARollingRestart"),
		},
		{
			name: "H3 a paused holder's hold lasts until it wakes", file: "internal/core/locks/history.go",
			old: "if why == Lost {", new: "if false {", caughtBy: whole("TestHistorySaysWhyTheLeaderChanged"),
		},
		{
			name: "H4 a member that returns keeps its stale holds", file: dir + "/view.go",
			old: "return e.Stage == Open })", new: "return false })", caughtBy: unit("TestAMemberThatWasAwayShowsNoStaleHold"),
		},
		{
			name: "H4 only the first page is copied", file: dir + "/copier.go",
			old: "more = a.Version != 0 &&", new: "more = false &&", caughtBy: unit("TestRecordsOutliveEveryMember"),
		},
		{
			name: "H5 the names of a stem do not take turns", file: dir + "/log.go",
			old: "order = takeTurns(order, func(name string) string { return name })", new: "", caughtBy: unit("TestAFloodDisplacesOnlyItsLike/one_name"),
		},
		{
			name: "H5 stems do not take turns", file: dir + "/log.go",
			old: "order = takeTurns(order, stem)", new: "", caughtBy: unit("TestAFloodDisplacesOnlyItsLike/one_stem"),
		},
	})
}

func TestMargin(t *testing.T) {
	caught := catcher{pkg: "membership", test: "TestCanLoseIsWhatHappensWhenThatManyDie", says: "Error Trace"}
	const file = "membership/margin.go"
	check(t, []mutant{
		{name: "the tiebreaker is counted on", file: file, old: "len(m.view.Members)/2 + 1", new: "(len(m.view.Members) + 1) / 2", caughtBy: caught},
		{name: "a member with a dead link counts", file: file, old: "m.detector.core", new: "m.heard", caughtBy: caught},
		{name: "the seeds do not matter", file: file, old: "min(m.quorum, m.seeds)", new: "m.quorum", caughtBy: caught},
	})
}
