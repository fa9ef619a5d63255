package mutants

import "testing"

func TestGuestsBehindABalancer(t *testing.T) {
	loses := inTargetedStory("balancer", "progress")
	relayed := ownTest(hostDir, "TestAConnectionIsRelayedOnceAndOnlyToAnotherMember")
	check(t, []mutant{
		{
			name:     "G5 no connection is relayed",
			file:     hostDir + "machine.go",
			old:      "return addr, first, true",
			new:      "return addr, first, false",
			caughtBy: loses,
		},
		{
			name:     "G5 a connection is relayed to a non-member",
			file:     hostDir + "machine.go",
			old:      "!m.locks.View().HasAddr(addr) || ",
			new:      "",
			caughtBy: relayed,
		},
		{
			name:     "G5 a connection can be relayed twice",
			file:     hostDir + "machine.go",
			old:      "\tfirst.Hello.Host = \"\"\n",
			new:      "",
			caughtBy: relayed,
		},
		{
			name:     "G5 a guest takes the proxy for its host",
			file:     guestDir + "link.go",
			old:      "\t\tconn.host = resp.Host\n",
			new:      "",
			caughtBy: ownTest(guestDir, "TestTheFirstConnectionToConnectCarriesTheSession"),
		},
		{
			name:     "G5 a guest dials only the members' own addresses",
			file:     guestDir + "link.go",
			old:      "allowed: viaProxy,",
			new:      "allowed: viaProxy && false,",
			caughtBy: loses,
		},
		{
			name:     "G5 a refusal at a member's own address counts against the member",
			file:     guestDir + "link.go",
			old:      "case f.allowed && !f.tried:",
			new:      "case false:",
			caughtBy: loses,
		},
		{
			name:     "G5 a proxy that has refused is not dialled again",
			file:     guestDir + "link.go",
			old:      "f.dialAt = l.now + l.dialPause()",
			new:      "f.allowed = false",
			caughtBy: ownTest(guestDir, "TestAProxyThatRefusesIsDialledAgainWhileTheHostsAddressIsSilent"),
		},
		{
			name:     "G5 a guest keeps to a proxy that is down",
			file:     guestDir + "link.go",
			old:      "l.dir.rotateProxy()",
			new:      "_ = l",
			caughtBy: loses,
		},
		{
			name:     "G5 both connections stay open",
			file:     guestDir + "link.go",
			old:      "else {\n\t\tl.cancelFallback()",
			new:      "else {\n\t\tl.fallback.allowed = false",
			caughtBy: ownTest(guestDir, "TestTheFirstConnectionToConnectCarriesTheSession"),
		},
		{
			name:     "G5 a guest keeps to a proxy that leads to no host",
			file:     guestDir + "session_pool.go",
			old:      "if p.backoff.failures > len(p.dir.addrs) {",
			new:      "if false {",
			caughtBy: ownTest(guestDir, "TestAGuestLeavesAProxyThatLeadsToNoHost"),
		},
		{
			name:     "G5 a guest that has left the proxy waits out each silent address",
			file:     guestDir + "session_pool.go",
			old:      "s.link.preferOwnAddress()",
			new:      "s.link.cancelFallback()",
			caughtBy: ownTest(guestDir, "TestAGuestThatHasLeftTheProxyReturnsToItOnlyFromASilentAddress"),
		},
		{
			name:     "G5 a guest looks for the successor at one member only",
			file:     guestDir + "directory.go",
			old:      "others[attempt%len(others)]",
			new:      "others[0]",
			caughtBy: ownTest(guestDir, "TestALinkDialsItsHostAndEachOtherMemberByTurns"),
		},
	})
}
