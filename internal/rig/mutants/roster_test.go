package mutants

import "testing"

func TestRoster(t *testing.T) {
	check(t, []mutant{
		{
			name:     "F5 an unlisted node is admitted",
			file:     "internal/core/views/heartbeat.go",
			old:      "s.Hears = nil",
			new:      "s.Roster = 0",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F5 a seat outlives its process",
			file:     "internal/core/views/machine.go",
			old:      "case cfg.Roster:",
			new:      "case false:",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F5 a list from before a view counts",
			file:     "internal/core/views/roster.go",
			old:      "r.outdated, r.digest = true, 0",
			new:      "r.outdated = r.digest == 0",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F5 a late answer is taken for the latest",
			file:     "internal/core/views/roster.go",
			old:      "read != r.read",
			new:      "false",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F5 founders do without the silent",
			file:     "internal/core/views/roster.go",
			old:      "!m.allAnswer() || len(c.founders) != len(r.addrs)",
			new:      "r.digest == 0",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F5 founders with guests and no memory do not wait",
			file:     "internal/core/views/roster.go",
			old:      "c.past.Base == 0 && !m.cfg.Guests",
			new:      "c.past.Base == 0",
			caughtBy: breaks("exclusion"),
		},
		{
			name:     "F5 survivors keep their dead view",
			file:     "internal/core/views/view.go",
			old:      "if m.outlived() {",
			new:      "if false {",
			caughtBy: breaks("self-healing"),
		},
		{
			name:     "F5 a node with a lease keeps reading",
			file:     "internal/core/views/roster.go",
			old:      "m.unlisted() || !m.leased() && m.runningPeer() == nil",
			new:      "true",
			caughtBy: breaks("progress"),
		},
		{
			name:     "F5 founders need not have read one list",
			file:     "internal/core/views/roster.go",
			old:      " || m.dissenter(c) != nil",
			new:      "",
			caughtBy: catcher{pkg: "membership", test: "TestAFounderChecksTheRosterForItself", says: "voted"},
		},
		{
			name:     "F5 a voter takes the proposer's word",
			file:     "internal/core/views/form.go",
			old:      " && m.rosterAllows(p.status, v)",
			new:      "",
			caughtBy: catcher{pkg: "membership", test: "TestAFounderChecksTheRosterForItself", says: "voted"},
		},
		{
			name:     "guests are forgotten at a start",
			file:     "internal/core/views/hosts.go",
			old:      "m.started+outlast(m.longestLease())",
			new:      "m.started",
			caughtBy: breaks("exclusion"),
		},
	})
}
