package mutants

import "testing"

func TestClients(t *testing.T) {
	const machine = "internal/core/clients/machine.go"
	withClients := func(property string) catcher { return inTargetedStory("clients", property) }
	check(t, []mutant{
		{
			name:     "C1 a repeated request starts another call",
			file:     machine,
			old:      "\tcase c != nil:\n\t\treturn c, nil\n",
			new:      "\tcase c != nil:\n",
			caughtBy: withClients("retry"),
		},
		{
			name:     "C1 an unknown id starts a call",
			file:     machine,
			old:      `case r.ID != "" && !m.ids.unused[r.ID]:`,
			new:      "case false:",
			caughtBy: withClients("retry"),
		},
		{
			name:     "C1 an id can be used again after its call has expired",
			file:     machine,
			old:      "\tdelete(m.ids.unused, c.id)\n",
			new:      "",
			caughtBy: withClients("retry"),
		},
		{
			name:     "C2 a client lease is a whole lease, whatever is left of the node's hold",
			file:     machine,
			old:      "certain := m.now + c.hold.Remaining()",
			new:      "certain := m.now + m.cfg.Lease()",
			caughtBy: withClients("client lease"),
		},
		{
			name:     "C2 a client lease allows for no drift",
			file:     machine,
			old:      "valid - valid/50",
			new:      "valid",
			caughtBy: withClients("client lease"),
		},
		{
			name:     "C2 a repeated request counts from the first",
			file:     machine,
			old:      "r.call, r.arrived, c.open = c, m.now, r",
			new:      "r.call, r.arrived, c.open = c, min(m.now, c.expires-m.cfg.Lease()), r",
			caughtBy: withClients("client lease"),
		},
		{
			name:     "C3 a hold that has ended is unlocked at once",
			file:     machine,
			old:      `m.cfg.Marks.Hit("gateway: a client is told of a loss")`,
			new:      "m.end(c)",
			caughtBy: withClients("exclusion"),
		},
		{
			name:     "C3 a broken connection unlocks",
			file:     machine,
			old:      "case c == nil || c.open != r:",
			new:      "case c != nil && c.hold != nil:\n\t\tm.end(c)\n\tcase c == nil || c.open != r:",
			caughtBy: withClients("exclusion"),
		},
		{
			name:     "C3 a call expires within its client lease",
			file:     machine,
			old:      "max(m.now+lease, certain+lease/10)",
			new:      "m.now+lease",
			caughtBy: withClients("exclusion"),
		},
		{
			name:     "C3 a grant that comes after its call is kept",
			file:     machine,
			old:      "\t\thold.Unlock()\n\t\treturn",
			new:      "\t\treturn",
			caughtBy: withClients("progress"),
		},
		{
			name:     "C3 a guest that closes after the lease was shortened ends its holds early",
			file:     guestDir + "machine.go",
			old:      "max(m.now+m.lease, m.pool.lastLeaseEnd())",
			new:      "m.now+m.lease",
			caughtBy: ownTest("internal/core/guests/guest", "TestCloseKeepsAHoldForAsLongAsItWasCertainUnderALongerLease"),
		},
		{
			name:     "C4 a silent client keeps its hold",
			file:     machine,
			old:      "a call expires\")\n\tm.end(c)",
			new:      "a call expires\")",
			caughtBy: withClients("progress"),
		},
		{
			name:     "C5 a client counts from the response",
			file:     "internal/harness/sim/clients.go",
			old:      "c.until = max(c.until, sent+resp.Valid)",
			new:      "c.until = max(c.until, c.clock()+resp.Valid)",
			caughtBy: withClients("exclusion"),
		},
	})
}
