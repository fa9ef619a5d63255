package mutants

import "testing"

func TestGuestsBehindABalancer(t *testing.T) {
	const (
		relay    = "internal/core/guests/relay.go"
		fallback = "internal/core/guests/fallback.go"
		travel   = "internal/core/guests/travel.go"
	)
	loses := inAside("balancer", "progress")
	relayed := ownTest("internal/core/guests", "TestALineIsRelayedOnceAndOnlyToAnotherMember")
	check(t, []mutant{
		{
			name:     "G6 no line is relayed",
			file:     relay,
			old:      "return addr, a, true",
			new:      "return addr, a, false",
			caughtBy: loses,
		},
		{
			name:     "G6 a line is relayed to a stranger",
			file:     relay,
			old:      " || !isMember(view.Members, addr)",
			new:      "",
			caughtBy: relayed,
		},
		{
			name:     "G6 a line can be relayed twice",
			file:     relay,
			old:      "\ta.Hello.Host = \"\"\n",
			new:      "",
			caughtBy: relayed,
		},
		{
			name:     "G6 a guest takes the proxy for its host",
			file:     fallback,
			old:      "if l.host = host; host != l.Addr",
			new:      "if host != l.Addr",
			caughtBy: loses,
		},
		{
			name:     "G6 a guest dials only the members' own addresses",
			file:     fallback,
			old:      "allowed: allowed,",
			new:      "allowed: allowed && false,",
			caughtBy: loses,
		},
		{
			name:     "G6 a refusal at a member's own address counts against the member",
			file:     fallback,
			old:      "case f.allowed && !f.tried:",
			new:      "case false:",
			caughtBy: loses,
		},
		{
			name:     "G6 a proxy that has refused is not dialled again",
			file:     fallback,
			old:      "f.due = g.now + g.headStart()",
			new:      "f.allowed = false",
			caughtBy: loses,
		},
		{
			name:     "G6 a guest keeps to a proxy that is down",
			file:     fallback,
			old:      "g.proxy = g.nextProxy()",
			new:      "_ = g",
			caughtBy: loses,
		},
		{
			name:     "G6 both lines stay open",
			file:     fallback,
			old:      "else if v != nil {\n\t\tg.cancelFallback(v)",
			new:      "else if v != nil {\n\t\tv.fallback.allowed = false",
			caughtBy: ownTest("internal/core/guests", "TestTheFirstLineToConnectCarriesTheSession"),
		},
		{
			name:     "G6 a guest keeps to a proxy that leads to no host",
			file:     travel,
			old:      "if g.tries > len(g.route) {",
			new:      "if false {",
			caughtBy: ownTest("internal/core/guests", "TestAGuestLeavesAProxyThatLeadsToNoHost"),
		},
		{
			name:     "G6 a guest looks for its heir at one member only",
			file:     travel,
			old:      "others[v.misses/2%len(others)]",
			new:      "others[0]",
			caughtBy: loses,
		},
	})
}
