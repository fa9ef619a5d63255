package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

func (w *world) startAll() {
	for _, n := range w.nodes {
		if n.proc == nil {
			w.after(w.upTo(min(w.lease/10, 100*time.Millisecond)), n.start)
		}
	}
}

// formingTime is how long nodes that are all up may take to form a cluster, or to join one.
func (w *world) formingTime() time.Duration {
	if w.rostered { // Rule S9.
		return time.Second + max(w.lease, 500*time.Millisecond)*3/2 + w.lease + w.lease/4
	}
	return time.Second + w.lease + w.lease/20
}

// reformingTime is how long nodes may take to replace a cluster, from when the last of them has started.
func (w *world) reformingTime() time.Duration {
	if w.rostered {
		return max(3*w.lease, w.formingTime())
	}
	return max(3*w.lease, w.lease+w.lease/2+w.formingTime())
}

// form starts a healthy cluster, and lets it run for a moment.
func (w *world) form() {
	w.settle(w.formingTime())
	w.run(w.lease/8 + w.upTo(w.lease/8))
}

// settle starts every node that is down and not retired. It checks that all can grant in one view within the limit.
func (w *world) settle(limit time.Duration) {
	if !w.runUntil(limit, w.reviveAndCheck()) {
		w.fail("self-healing", "not all nodes can grant after %v\n%s", limit, w.statusReport())
	}
}

// mustHeal is settle with a limit that allows for the pauses, late messages and probations that a storm leaves behind.
func (w *world) mustHeal() { w.settle(20*w.lease + 10*w.formingTime()) }

// living returns the nodes that are not gone for good.
func (w *world) living() algo.Set {
	var set algo.Set
	for _, n := range w.nodes {
		if !n.retired {
			set = set.With(n.id)
		}
	}
	return set
}

func (w *world) reviveAndCheck() func() bool {
	wanted := w.living()
	return func() bool {
		w.startAll()
		return w.settledAs(wanted)
	}
}

// settledAs reports whether the given nodes can all grant, in one view of just them.
func (w *world) settledAs(nodes algo.Set) bool {
	first := w.nodes[nodes.First()].proc
	for i := range nodes.All() {
		p := w.nodes[i].proc
		if !p.granting() || p.closing || w.now < p.resumes || len(p.standing.View.Members) != nodes.Len() ||
			p.standing.View.ViewID != first.standing.View.ViewID {
			return false
		}
	}
	return true
}

func (w *world) tenures() []uint64 {
	tenures := make([]uint64, w.size)
	for i, n := range w.nodes {
		tenures[i] = n.proc.standing.Tenure
	}
	return tenures
}

// checkKept checks that no node has lost its lease since tenures were noted, but for one, which may be nil.
func (w *world) checkKept(tenures []uint64, but *node) {
	for i, tenure := range w.tenures() {
		if tenure != tenures[i] && w.nodes[i] != but {
			w.fail("progress", "%s stayed in the view but lost its holds", w.nodes[i].name)
		}
	}
}

// statusReport returns each node's reason for being unable to grant.
func (w *world) statusReport() string {
	var text strings.Builder
	for _, n := range w.nodes {
		if p := n.proc; p != nil {
			fmt.Fprintf(&text, "%s: %q", n.name, p.members.Report(p.clock()).Why)
			if p.standing.View != nil {
				fmt.Fprintf(&text, " in %s", describe(p.standing.View))
			}
			text.WriteByte('\n')
		}
	}
	return text.String()
}
