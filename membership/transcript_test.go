package membership

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

func TestThePageTellsThisChangeOfView(t *testing.T) {
	b := formed(t, "a", "b", "c")
	b.isolate("a")
	story := b.tell(testLease + testLease/4)

	page, err := os.ReadFile("../docs/code.md")
	require.NoError(t, err)
	if !strings.Contains(strings.ReplaceAll(string(page), "\r\n", "\n"), "```text\n"+story+"```\n") {
		t.Fatalf("put this in docs/code.md, and see that the words around it still hold:\n%s", story)
	}
}

// tell is run, with messages that take a millisecond. It returns the events, and the messages that arrive,
// less the heartbeats that say the same as the one before.
func (b *bench) tell(span time.Duration) string {
	var story strings.Builder
	began := b.now
	say := func(who, what string) {
		fmt.Fprintf(&story, "%4d ms  %-6s %s\n", (b.now - began).Milliseconds(), who, what)
	}
	said := map[string]string{}
	var flying []wire.Outgoing
	for ; b.now < began+span; b.now += time.Millisecond {
		arriving := flying
		flying = nil
		for _, n := range b.nodes {
			due := b.now >= n.last.Deadline
			for _, m := range arriving {
				if m.To != n.cfg.Addr || b.cut(m.From.Addr, m.To) {
					continue
				}
				link, what := m.From.Name+" → "+m.To, describe(m.Control, n.last.Standing.View)
				if key := fmt.Sprint(link, m.Kind); m.Kind > wire.Pong || said[key] != what {
					said[key] = what
					say(link, what)
				}
				n.Receive(b.now, m.Control)
				due = true
			}
			if !due {
				continue
			}
			step := b.advance(n)
			flying = append(flying, step.Send...)
			for _, e := range step.Events {
				say(n.cfg.Name, map[wire.EventKind]string{wire.Installed: "installs a view: ", wire.Lapsed: "loses its lease: "}[e.Kind]+e.Detail)
			}
		}
	}
	return story.String()
}

func describe(c wire.Control, known *wire.View) string {
	words := []string{[]string{"", "ping", "pong", "prepare", "promise", "accept", "accepted"}[c.Kind]}
	add := func(when bool, format string, args ...any) {
		if when {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	add(true, "epoch %d", c.From.View.Epoch)
	add(c.Ack, "acknowledged")
	add(c.Ballot != 0, "ballot %d", c.Ballot)
	if c.Proposal != nil {
		add(true, "proposes %v", c.Proposal.View.Names())
	}
	if c.View != nil {
		add(true, "brings the view %v", c.View.Names())
	}
	if c.Kind == wire.Ping {
		var heard []string
		for _, incarnation := range c.From.Hears {
			if i := known.Index(incarnation); i >= 0 {
				heard = append(heard, known.Members[i].Name)
			}
		}
		add(true, "hears %v", heard)
		for i := range c.From.Accuses.All() {
			add(c.From.View == known.ViewID, "accuses %s", known.Members[i].Name)
		}
	}
	return strings.Join(words, ", ")
}
