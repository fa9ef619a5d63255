package mutants

import "testing"

func TestRoster(t *testing.T) {
	check(t, []mutant{
		{
			name:     "S7 an unlisted member stays",
			file:     "membership/transition.go",
			old:      "m.roster != nil && !m.roster.listed {",
			new:      "false {",
			caughtBy: inStory("forced removal", "exclusion"),
		},
		{
			name:     "S7 an unlisted node is admitted",
			file:     "membership/admission.go",
			old:      " && (s.Roster == nil || s.Roster.Listed)",
			new:      "",
			caughtBy: breaks(""),
		},
		{
			name:     "S7 a member ignores word that it is unlisted",
			file:     "membership/roster_reader.go",
			old:      "case r.reportedUnlisted():",
			new:      "case false:",
			caughtBy: inStory("forced removal", "exclusion"),
		},
		{
			name:     "S8 every node reads the roster",
			file:     "membership/roster_reader.go",
			old:      "r.peers.findHeard(r.readsFirst) == nil",
			new:      "true",
			caughtBy: inStory("platform outage", "progress"),
		},
		{
			name:     "S8 an unlisted node never backs off",
			file:     "membership/roster_reader.go",
			old:      "max(r.backoff, readGap)\n",
			new:      "readGap\n",
			caughtBy: ownTest("membership", "TestANodeThatIsNotListedAsksEverLessOften"),
		},
		{
			name:     "S8 a late answer is taken for the latest",
			file:     "membership/roster_reader.go",
			old:      "!r.pending || read != r.read",
			new:      "false",
			caughtBy: ownTest("membership", "TestALateAnswerOfTheRosterIsIgnored"),
		},
		{
			name:     "S9 founders do without the silent",
			file:     "membership/roster.go",
			old:      "len(founders) != len(addrs)",
			new:      "false",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "S9 founders do not wait for the unlisted to leave",
			file:     "membership/roster.go",
			old:      "r.sameSince + readPeriod(c.lease)*3/2",
			new:      "r.sameSince",
			caughtBy: inStory("forced removal", "exclusion"),
		},
		{
			name:     "S9 founders do not wait for old leases",
			file:     "membership/roster.go",
			old:      "max(unlistedGone, r.freeSince)+outlast(c.lease)",
			new:      "max(unlistedGone, r.freeSince)",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "S9 survivors keep their dead view",
			file:     "membership/forming.go",
			old:      "f.roster != nil && f.roster.anyComplete()",
			new:      "false",
			caughtBy: ownTest("membership", "TestASurvivorFoundsAClusterWithTheReplacementsOfTheDead"),
		},
	})
}
