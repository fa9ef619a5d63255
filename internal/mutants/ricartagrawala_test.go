package mutants

import "testing"

func TestRicartAgrawala(t *testing.T) {
	explorer := func(topic, says string) catcher {
		return catcher{pkg: "internal/explore", test: "TestRicartAgrawala/" + topic, says: says}
	}
	check(t, []mutant{
		{
			name:     "R1 a permission to read lets a writer in",
			file:     "ricartagrawala/machine.go",
			old:      "return m.peers &^ l.mayWrite",
			new:      "return m.peers &^ l.mayRead",
			caughtBy: explorer("readers", "exclusion:"),
		},
		{
			name:     "R1 every request has the same time",
			file:     "ricartagrawala/machine.go",
			old:      "Time: m.clock.Tick()",
			new:      "Time: 1",
			caughtBy: explorer("writers", "fairness:"),
		},
		{
			name:     "R2 a holder replies to an older request",
			file:     "ricartagrawala/machine.go",
			old:      "(l.held || l.stamp.Before(theirs.stamp))",
			new:      "l.stamp.Before(theirs.stamp)",
			caughtBy: explorer("writers", "exclusion:"),
		},
		{
			name:     "R2 a waiter defers every request",
			file:     "ricartagrawala/machine.go",
			old:      "(l.held || l.stamp.Before(theirs.stamp))",
			new:      "true",
			caughtBy: explorer("writers", "progress:"),
		},
		{
			name:     "R2 a reply keeps the permission to write",
			file:     "ricartagrawala/machine.go",
			old:      "l.mayWrite = l.mayWrite.Without(peer)",
			new:      "",
			caughtBy: explorer("writers", "fairness:"),
		},
		{
			name:     "R2 a reply to a writer keeps the permission to read",
			file:     "ricartagrawala/machine.go",
			old:      "l.mayRead = l.mayRead.Without(peer)",
			new:      "",
			caughtBy: explorer("readers", "fairness:"),
		},
		{
			name:     "R2 a waiter does not ask again",
			file:     "ricartagrawala/machine.go",
			old:      "l.waits() && had && m.missing(l).Has(peer)",
			new:      "had && false",
			caughtBy: explorer("writers", "contention:"),
		},
		{
			name:     "R2 a try is deferred",
			file:     "ricartagrawala/machine.go",
			old:      "case oursFirst && msg.Try:",
			new:      "case false:",
			caughtBy: explorer("tries", "progress:"),
		},
		{
			name:     "R2 a waiter refuses an older try",
			file:     "ricartagrawala/machine.go",
			old:      "case oursFirst && msg.Try:",
			new:      "case l.mode.Conflicts(theirs.mode) && msg.Try:",
			caughtBy: explorer("tries", "tries:"),
		},
		{
			name:     "R3 a stale answer counts",
			file:     "ricartagrawala/machine.go",
			old:      " || l.stamp != msg.Stamp:",
			new:      ":",
			caughtBy: explorer("cancellation", "fairness:"),
		},
		{
			name:     "R3 only the first deferred request is answered",
			file:     "ricartagrawala/machine.go",
			old:      "m.reply(l, theirs)\n\t}\n\tl.deferred",
			new:      "m.reply(l, theirs)\nbreak\n}\nl.deferred",
			caughtBy: explorer("writers", "progress:"),
		},
		{
			name:     "R3 a cancelled request stays deferred",
			file:     "ricartagrawala/machine.go",
			old:      "m.withdraw(l, from)",
			new:      "",
			caughtBy: explorer("cancellation", "contention:"),
		},
		{
			name:     "R4 nothing is forgotten",
			file:     "ricartagrawala/machine.go",
			old:      "m.names.Drop(oldest.slot)",
			new:      "",
			caughtBy: explorer("eviction", "leftovers:"),
		},
		{
			name:     "R4 a claimed name stays in the cache",
			file:     "ricartagrawala/machine.go",
			old:      "m.names.Pin(l.slot)",
			new:      "",
			caughtBy: explorer("writers", "invariant:"),
		},
		{
			name:     "a new view forgets what is held",
			file:     "ricartagrawala/machine.go",
			old:      "range cfg.Held",
			new:      "range cfg.Held[:0]",
			caughtBy: explorer("views", "exclusion:"),
		},
	})
}
