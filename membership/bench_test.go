package membership

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

// The tests of this package show single rules on a network with no delay. The simulator tests them all together.

const (
	testLease   = 2 * time.Second
	formingTime = testLease + testLease/4
)

// A bench is some machines on one clock. A node's address is its name.
type bench struct {
	now    wire.Time
	nodes  []*benchNode
	cut    func(from, to string) bool
	lose   func(from string, out *wire.Outgoing) bool // It may be nil.
	redial func(*benchNode)                           // If set, it is called when a node replaces connections.
	lease  time.Duration
	roster []string // What the platform lists.
	reads  int
}

type benchNode struct {
	*Machine
	last     wire.Step
	saved    *wire.State
	writes   int
	diskFull bool
	wall     int64 // What its wall clock said at the bench's time zero.
}

// newBench starts nodes that have a DataDir, and that all have each other in Join.
func newBench(expect int, names ...string) *bench { return newBenchWith(testLease, expect, names...) }

func newBenchWith(lease time.Duration, expect int, names ...string) *bench {
	b := &bench{lease: lease}
	b.heal()
	for _, name := range names {
		b.add(name, expect, names...)
	}
	return b
}

// formed is newBench, with every node a seed and the cluster running.
func formed(t *testing.T, names ...string) *bench {
	b := newBench(len(names), names...)
	b.run(formingTime)
	for _, n := range b.nodes {
		require.True(t, n.lease.unexpired(), n.Report(b.now).Why)
	}
	return b
}

func (b *bench) add(name string, expect int, join ...string) *benchNode {
	n := &benchNode{}
	cfg := Config{
		Name: name, Addr: name, Expect: expect, Lease: b.lease, Disk: true,
		Rand: rand.New(rand.NewPCG(uint64(len(b.nodes)), uint64(b.now))), Wall: func() int64 { return n.wall + int64(b.now) },
	}
	b.nodes = append(b.nodes, n)
	b.start(n, cfg, nil, join...)
	return n
}

// start replaces a node's process by one that starts from saved, which may be nil.
func (b *bench) start(n *benchNode, cfg Config, saved *wire.State, join ...string) {
	n.Machine, n.last, n.saved = New(cfg, saved, b.now), wire.Step{Standing: &wire.Standing{}}, saved
	hints := wire.Hints{JoinAddrs: join}
	for _, addr := range join {
		if addr != cfg.Addr {
			hints.Entries = append(hints.Entries, wire.JoinEntry{Text: addr, Addrs: []string{addr}, Hosts: 1})
		}
	}
	n.Discover(b.now, hints)
}

// change restarts every node with no memory and other settings.
func (b *bench) change(set func(*Config)) {
	for _, n := range b.nodes {
		cfg := n.cfg
		set(&cfg)
		b.start(n, cfg, nil, b.addrs()...)
	}
}

func (b *bench) restart(n *benchNode, saved *wire.State) { b.start(n, n.cfg, saved, b.addrs()...) }

func (b *bench) kill(n *benchNode) {
	b.nodes = slices.DeleteFunc(slices.Clone(b.nodes), func(other *benchNode) bool { return other == n })
}

func (b *bench) addrs() (addrs []string) {
	for _, n := range b.nodes {
		addrs = append(addrs, n.cfg.Addr)
	}
	return addrs
}

// advance takes a step of one node, and does its writes and reads at once. It returns what the node sends.
func (b *bench) advance(n *benchNode) (step wire.Step) {
	for {
		n.last = n.Step(b.now)
		if n.last.Redial != nil && b.redial != nil {
			b.redial(n)
		}
		step.Send, step.Events = append(step.Send, n.last.Send...), append(step.Events, n.last.Events...)
		if n.last.Save == nil && n.last.Read == 0 {
			return step
		}
		if n.last.Read != 0 {
			b.reads++
			n.Listed(b.now, n.last.Read, wire.Listing{Addrs: b.roster, Labels: map[string]string{"x": "the pod of a job"}})
		}
		if n.last.Save != nil && n.diskFull {
			n.Saved(b.now, errors.New("no space left on device"))
		} else if n.last.Save != nil {
			n.saved, n.writes = n.last.Save, n.writes+1
			n.Saved(b.now, nil)
		}
	}
}

func (b *bench) step(n *benchNode) {
	for _, out := range b.advance(n).Send {
		for _, to := range b.nodes {
			if to.cfg.Addr == out.To && !b.cut(n.cfg.Addr, out.To) && (b.lose == nil || !b.lose(n.cfg.Addr, &out)) {
				to.Receive(b.now, out.Control)
				b.step(to)
			}
		}
	}
}

// run lets time pass, and calls each, if given, after every millisecond.
func (b *bench) run(span time.Duration, each ...func()) {
	for end := b.now + span; b.now < end; b.now += time.Millisecond {
		for _, n := range b.nodes {
			if b.now >= n.last.Deadline {
				b.step(n)
			}
		}
		for _, f := range each {
			f()
		}
	}
}

// isolate cuts the named nodes off from the rest.
func (b *bench) isolate(names ...string) {
	b.cut = func(from, to string) bool { return slices.Contains(names, from) != slices.Contains(names, to) }
}

func (b *bench) heal() { b.isolate() }

// need passes on what the node's lock machine asks for in its current view.
func (b *bench) need(n *benchNode, needs wire.Needs) {
	needs.View = n.view().ViewID
	n.Need(b.now, needs)
	b.step(n)
}

// newView has a node ask for one more view, and waits for it.
func (b *bench) newView(n *benchNode) {
	b.need(n, wire.Needs{NewView: true})
	b.run(2 * viewGap)
}

func (n *benchNode) view() *wire.View { return n.last.Standing.View }

func (n *benchNode) names() []string {
	if v := n.view(); v != nil {
		return v.Names()
	}
	return nil
}

// granting reports whether the node can grant locks.
func (b *bench) granting(n *benchNode) bool { return b.now < n.last.Standing.Notice }

// neverGrants returns a check for run.
func (b *bench) neverGrants(t *testing.T, nodes ...*benchNode) func() {
	return func() {
		for _, n := range nodes {
			require.False(t, b.granting(n), "%s grants at %v", n.cfg.Name, b.now)
		}
	}
}

func (b *bench) requireGranting(t *testing.T, nodes ...*benchNode) {
	t.Helper()
	for _, n := range nodes {
		require.True(t, b.granting(n), "%s does not grant: %s", n.cfg.Name, n.Report(b.now).Why)
	}
}
