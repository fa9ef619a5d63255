package mutants

import "testing"

func TestGuestsUnderStrain(t *testing.T) {
	const protocol, scenarios = "internal/core/guests", "internal/harness/scenarios"
	wrongLease := inStory("guests on datagrams", "guest lease")
	check(t, []mutant{
		{
			name:     "G3 a guest gives up a connection whose host shows signs of life",
			file:     guestDir + "conn.go",
			old:      "max(c.timeoutAt, now+c.timeout+(now-c.dialled))",
			new:      "max(c.timeoutAt, now)",
			caughtBy: ownTest(scenarios, "TestAFarGuestLocksAndHoldsOnItsFirstConnection"),
		},
		{
			name:     "G4 a host hands off before its guests have prepared",
			file:     hostDir + "shutdown.go",
			old:      "sd.preparations < maxPreparations",
			new:      "false",
			caughtBy: ownTest(scenarios, "TestAGuestWithASlowHandshakeKeepsItsHoldThroughAHandoff"),
		},
		{
			name:     "G4 all guests prepare at once",
			file:     hostDir + "preparation.go",
			old:      " && len(p.turns) < maxTurns",
			new:      "",
			caughtBy: ownTest(protocol, "TestTheGuestsOfAClosingHostPrepareByTurns"),
		},
		{
			name:     "G4 a successor's grant is delivered under the old host's guest lease",
			file:     guestDir + "session.go",
			old:      " || !s.guestLease.vouched",
			new:      "",
			caughtBy: ownTest(guestDir, "TestASuccessorsGrantIsNotDeliveredUnderTheOldHostsGuestLease"),
		},
		{
			name:     "G6 a guest sends no datagram",
			file:     guestDir + "pinger.go",
			old:      "p.via.Route.Send(",
			new:      "_ = (",
			caughtBy: inStory("guests on datagrams", "progress"),
		},
		{
			name:     "G6 a host answers a replayed ping",
			file:     hostDir + "ping.go",
			old:      " || sent < f.earliest",
			new:      "",
			caughtBy: wrongLease,
		},
		{
			name:     "G6 a guest counts from the renewal",
			file:     guestDir + "session.go",
			old:      "Response{Echo: r.Echo,",
			new:      "Response{Echo: s.now,",
			caughtBy: wrongLease,
		},
		{
			name:     "G6 a guest takes another session's renewal",
			file:     guestDir + "session.go",
			old:      "r.Session != s.id || ",
			new:      "",
			caughtBy: wrongLease,
		},
		{
			name:     "G6 a renewal overtakes a loss",
			file:     guestDir + "session.go",
			old:      "range r.Ended {",
			new:      "range r.Ended[:0] {",
			caughtBy: wrongLease,
		},
		{
			name:     "G6 a host renews a session that it has handed off",
			file:     hostDir + "ping.go",
			old:      "m.served(ping.Session)",
			new:      "m.sessions.byID[ping.Session]",
			caughtBy: ownTest(protocol, "TestAHostThatHasHandedOffAnswersNoPing"),
		},
		{
			name:     "G6 a relay renews a guest lease",
			file:     guestDir + "pinger.go",
			old:      " && !conn.relayable",
			new:      "",
			caughtBy: ownTest(guestDir, "TestAGuestTakesNoRenewalFromAMemberThatMayBeARelay"),
		},
		{
			name:     "G6 pings count without a connection",
			file:     hostDir + "ping.go",
			old:      "now >= f.until || ",
			new:      "",
			caughtBy: ownTest(protocol, "TestASuccessorAnswersNoPingBeforeTheGuestHasListedItsHolds"),
		},
	})
}
