package mutants

import "testing"

func TestTokenRing(t *testing.T) {
	explorer := func(topic, says string) catcher {
		return catcher{pkg: "internal/explore", test: "TestTokenRing/" + topic, says: says}
	}
	check(t, []mutant{
		{
			name:     "T1 a want is not passed on",
			file:     "tokenring/machine.go",
			old:      "(l.owed || l.queues())",
			new:      "l.queues()",
			caughtBy: explorer("writers", "contention:"),
		},
		{
			name:     "T1 a cancelled wait still counts as contention",
			file:     "tokenring/contention.go",
			old:      "l.owed && !l.owedInVain",
			new:      "l.owed",
			caughtBy: explorer("cancellation", "contention:"),
		},
		{
			name:     "T1 an unwant outlives its want",
			file:     "tokenring/contention.go",
			old:      "l.asked && inVain != l.askedInVain",
			new:      "inVain != l.askedInVain",
			caughtBy: explorer("writers", "invariant:"),
		},
		{
			name:     "T2 the token leaves a writer",
			file:     "tokenring/machine.go",
			old:      "return l.token && l.mode != algo.Exclusive",
			new:      "return l.token",
			caughtBy: explorer("writers", "exclusion:"),
		},
		{
			name:     "T2 the token is copied",
			file:     "tokenring/machine.go",
			old:      "l.token, l.signers = false, 0",
			new:      "l.signers = 0",
			caughtBy: explorer("writers", "exclusion:"),
		},
		{
			name:     "T2 a release does not pass the token on",
			file:     "tokenring/machine.go",
			old:      "\tif m.textbook {\n\t\tl.signed = false\n\t}\n",
			new:      "if l.token && l.owed {\nreturn\n}\n",
			caughtBy: explorer("writers", "progress:"),
		},
		{
			name:     "T3 a home forgets that its token is out",
			file:     "tokenring/home.go",
			old:      "if l.home == m.self && !l.token {",
			new:      "if false {",
			caughtBy: explorer("writers", "exclusion:"),
		},
		{
			name:     "T3 a forgotten token is not sent home",
			file:     "tokenring/home.go",
			old:      "m.jump(l, l.home)",
			new:      "",
			caughtBy: explorer("eviction", "leftovers:"),
		},
		{
			name:     "T4 a jump clears the flag",
			file:     "tokenring/machine.go",
			old:      "if msg.Kind == algo.Pass {",
			new:      "if true {",
			caughtBy: explorer("writers", "contention:"),
		},
		{
			name:     "T5 a home does not wait for the reports",
			file:     "tokenring/home.go",
			old:      "m.silent == 0, m.silent != 0",
			new:      "true, false",
			caughtBy: explorer("views", "exclusion:"),
		},
		{
			name:     "T5 a home ignores a reported writer",
			file:     "tokenring/view.go",
			old:      "\t\tl.unmade = false\n",
			new:      "",
			caughtBy: explorer("views", "exclusion:"),
		},
		{
			name:     "T5 a home does not sign for a reported reader",
			file:     "tokenring/view.go",
			old:      "l.signers = l.signers.With(from)",
			new:      "",
			caughtBy: explorer("views", "exclusion:"),
		},
		{
			name:     "T5 a home forgets a token that came back early",
			file:     "tokenring/home.go",
			old:      "l.unmade && l.signers == 0 && l.probes == nil",
			new:      "(l.unmade || l.token) && l.signers == 0 && l.probes == nil",
			caughtBy: explorer("views", "leftovers:"),
		},
		{
			name:     "T6 any claim refuses a probe",
			file:     "tokenring/try.go",
			old:      "(l.step >= recalling || l.stamp.Before(probe.Stamp))",
			new:      "true",
			caughtBy: explorer("tries", "tries:"),
		},
		{
			name:     "T6 a probe goes round only once",
			file:     "tokenring/try.go",
			old:      "if l.step == seeking && l.stamp == probe.Stamp {",
			new:      "if false {",
			caughtBy: explorer("", "progress:"),
		},
		{
			name:     "T6 a holder lets a probe by",
			file:     "tokenring/try.go",
			old:      "(l.step >= recalling || l.stamp.Before(probe.Stamp))",
			new:      "l.step < recalling && l.stamp.Before(probe.Stamp)",
			caughtBy: explorer("tries", "progress:"),
		},
		{
			name:     "T7 a reader does not sign",
			file:     "tokenring/machine.go",
			old:      "signers = signers.With(m.self)",
			new:      "",
			caughtBy: explorer("readers", "exclusion:"),
		},
		{
			name:     "T7 a reader unsigns while it reads",
			file:     "tokenring/readers.go",
			old:      "case l.step != holding || l.mode != algo.Shared:",
			new:      "case true:",
			caughtBy: explorer("readers", "exclusion:"),
		},
		{
			name:     "T7 a reader reads on after a recall",
			file:     "tokenring/readers.go",
			old:      "l.signed, l.recalled = false, lamport.Stamp{}",
			new:      "l.recalled = lamport.Stamp{}",
			caughtBy: explorer("readers", "fairness:"),
		},
		{
			name:     "T7 a stale unsign counts",
			file:     "tokenring/readers.go",
			old:      "l.step == recalling && l.stamp == msg.Stamp",
			new:      "l.step == recalling",
			caughtBy: explorer("cancellation", "exclusion:"),
		},
		{
			name:     "T7 a signed token is forgotten",
			file:     "tokenring/home.go",
			old:      "if l.token && l.signers != 0 {",
			new:      "if false {",
			caughtBy: explorer("eviction", "exclusion:"),
		},
	})
}
