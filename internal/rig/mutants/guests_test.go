package mutants

import "testing"

// inStory is breaks for the histories of one story, which is quicker where few others can show the bug.
func inStory(story, promise string) catcher {
	c := breaks(promise)
	c.args = append(c.args, "-story="+story)
	return c
}

// inAside is for a story that every seed tells, once it is named.
func inAside(story, promise string) catcher {
	c := inStory(story, promise)
	c.args = append(c.args, "-histories=600")
	return c
}

func ownTest(pkg, test string) catcher { return catcher{pkg: pkg, test: test, says: "Error Trace"} }

func TestGuests(t *testing.T) {
	check(t, []mutant{
		{
			name:     "G1 a guest's waits outlive its session",
			file:     "internal/core/guests/host.go",
			old:      "\t\tif !c.granted() {\n\t\t\th.release(c)\n\t\t}\n\t}\n\tfor c := range s.all {\n\t\th.release(c)",
			new:      "\t\tif c.granted() {\n\t\t\th.release(c)\n\t\t}",
			caughtBy: inStory("guests in trouble", "invariant"),
		},
		{
			name:     "G1 a host ignores that a guest lets go",
			file:     "internal/core/guests/host.go",
			old:      "if c := s.calls[id]; c != nil {",
			new:      "if c := s.calls[id]; c != nil && !c.granted() {",
			caughtBy: inStory("guests in trouble", "progress"),
		},
		{
			name:     "G2 a host promises beyond its own lease",
			file:     "internal/core/guests/seat.go",
			old:      "min(standing.Notice-h.now, news.Lease*7/10)",
			new:      "news.Lease * 7 / 10",
			caughtBy: inAside("lagging heirs", "backing"),
		},
		{
			name:     "G2 a host forgets its promise",
			file:     "internal/core/guests/seat.go",
			old:      "s.heard+news.Certain+news.Lease/10",
			new:      "s.heard",
			caughtBy: inStory("bequests", "backing"),
		},
		{
			name:     "G2 a guest counts from the answer",
			file:     "internal/core/guests/visit.go",
			old:      "news.Echo+news.Certain-",
			new:      "g.now+news.Certain-",
			caughtBy: inStory("bequests", "backing"),
		},
		{
			name:     "G2 a guest allows for no drift",
			file:     "internal/core/guests/visit.go",
			old:      "-news.Certain/50",
			new:      "",
			caughtBy: inStory("bequests", "backing"),
		},
		{
			name:     "G2 a promise overtakes a loss",
			file:     "internal/core/guests/seat.go",
			old:      "\t\tseat.Wake()\n\t\treturn news, true\n",
			new:      "\t\tseat.Wake()\n",
			caughtBy: ownTest("internal/core/guests", "TestNoPromiseOvertakesTheNewsOfALoss"),
		},
		{
			name:     "G3 a hello lists no holds",
			file:     "internal/core/guests/visit.go",
			old:      "hello.Holds = append(hello.Holds, e.ID)",
			new:      "hello.Holds = nil",
			caughtBy: ownTest("internal/core/guests", "TestAGuestAsksAfterItsHoldsOnANewLine"),
		},
		{
			name:     "G3 a broken line ends its session",
			file:     "internal/core/guests/seat.go",
			old:      "s != nil {\n\t\ts.seat = nil\n",
			new:      "s != nil {\n\t\th.end(s, News{Farewell: Gone})\n",
			caughtBy: inStory("guests in trouble", "exclusion"),
		},
		{
			name:     "G4 an heir allows for no drift",
			file:     "internal/core/locks/encoding.go",
			old:      "m.now + left + left/50",
			new:      "m.now + left",
			caughtBy: inStory("bequests", "backing"),
		},
		{
			name:     "G4 an heir confirms on a short lease",
			file:     "internal/core/locks/bequest.go",
			old:      " || m.standing.Until < m.owedTill",
			new:      "",
			caughtBy: inAside("lagging heirs", "backing"),
		},
		{
			name:     "G4 a host leaves with its wills unconfirmed",
			file:     "internal/core/guests/leave.go",
			old:      "s.will != 0 && s.will <= h.locks.ConfirmedHandoffs(s.heir)",
			new:      "s.will != 0",
			caughtBy: inStory("bequests", ""),
		},
		{
			name:     "G4 a host frees what it has bequeathed",
			file:     "internal/core/locks/queue.go",
			old:      "if !m.bequeathed { // G4",
			new:      "if true {",
			caughtBy: inStory("bequests", "exclusion"),
		},
		{
			name:     "G4 a host that has bequeathed joins a later view",
			file:     "internal/core/locks/machine.go",
			old:      "if m.bequeathed && !sameView(view, m.view) {",
			new:      "if false {",
			caughtBy: ownTest("internal/core/locks", "TestAHostThatHasBequeathedSitsOutLaterViews"),
		},
		{
			name:     "G4 an heir carries nothing into the next view",
			file:     "internal/core/locks/bequest.go",
			old:      "for _, r := range m.inherited() {",
			new:      "for _, r := range m.inherited()[:0] {",
			caughtBy: inStory("bequests", "invariant"),
		},
	})
}

func TestCloseAndCourtesy(t *testing.T) {
	check(t, []mutant{
		{
			name:     "Close does not wait for holders",
			file:     "internal/core/locks/close.go",
			old:      " && m.pinned == 0",
			new:      "",
			caughtBy: ownTest("mutex", "TestCloseDrainsItsHolders"),
		},
		{
			name:     "Close gives holders no time",
			file:     "internal/core/locks/close.go",
			old:      "max(m.now+m.Lease(), m.standing.Notice)",
			new:      "m.now",
			caughtBy: ownTest("mutex", "TestCloseDrainsItsHolders"),
		},
		{
			name:     "a caller never gives way",
			file:     "internal/core/locks/courtesy.go",
			old:      "!c.contested || ",
			new:      "true || ",
			caughtBy: ownTest("mutex", "TestACallerYieldsAContendedNameToAPeer"),
		},
		{
			name:     "a caller gives way again and again",
			file:     "internal/core/locks/courtesy.go",
			old:      "c.contested, c.waits, c.timer = false,",
			new:      "c.contested, c.waits, c.timer = true,",
			caughtBy: ownTest("mutex", "TestOnlyAContestedNameCostsAWaitAndOnlyOnce"),
		},
		{
			name:     "a caller that gave way is forgotten",
			file:     "internal/core/locks/courtesy.go",
			old:      "c.waits != nil && !c.waits.idle()",
			new:      "false",
			caughtBy: inStory("contention", "progress"),
		},
	})
}
