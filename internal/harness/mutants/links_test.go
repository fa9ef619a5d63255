package mutants

import "testing"

func TestSites(t *testing.T) {
	apart := catcher{pkg: "transport", test: "TestOnlyNodesOfTwoSitesRefuseEachOther"}
	admits, gossips := apart, apart
	admits.says, gossips.says = "controls, at [7 8]", "packets, at [7 8]"
	check(t, []mutant{
		{name: "another site is admitted", file: "transport/hello.go", old: "h.Site != site", new: "false", caughtBy: admits},
		{name: "gossip goes to another site", file: "transport/transport.go", old: "!p.foreign.Load()", new: "true", caughtBy: gossips},
	})
}

func TestHeartbeats(t *testing.T) {
	const pkg = "membership"
	search := catcher{pkg: pkg, test: "TestASearchSparesThoseThatAnswerAndSlowsDown", says: "Error:"}
	check(t, []mutant{
		{
			name:     "L1 a long lease saves no pings",
			file:     pkg + "/timing.go",
			old:      "return t.lease() / 8 }",
			new:      "return min(t.lease()/8, time.Second) }",
			caughtBy: catcher{pkg: pkg, test: "TestAnIdleMemberPingsAndAnswersEightTimesALease", says: "Not equal"},
		},
		{
			name:     "L1 a search floods those that answer",
			file:     pkg + "/heartbeat.go",
			old:      "case p.alias || p.heard:",
			new:      "case p.alias:",
			caughtBy: search,
		},
		{
			name:     "L1 a search never slows down",
			file:     pkg + "/heartbeat.go",
			old:      "return p.pinged + slowSearchPeriod",
			new:      "return p.pinged + searchPeriod",
			caughtBy: search,
		},
	})
}
