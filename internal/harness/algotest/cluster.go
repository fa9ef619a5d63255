// Package algotest runs a lock algorithm on a cluster in memory, one chosen step at a time.
package algotest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/lamport"
)

// A Cluster is the members of one view and the messages between them. It fails its test if a member
// rejects a message or breaks an invariant, or if conflicting claims hold.
type Cluster struct {
	Members  []*Member
	InFlight []Letter // InFlight is in the order of sending.
	Sent     []Letter // Sent holds every message so far.
	Story    []string // Story describes each delivery, grant, refusal and change of contention.

	t      testing.TB
	create func(algo.Config) algo.Algorithm
	config algo.Config
}

// A Member is one node's algorithm and what the node knows.
type Member struct {
	Name    string
	Machine algo.Algorithm
	Clock   lamport.Clock
	Effects algo.Effects
	Running algo.Timers // Running holds the timers, which fire only when the test says so.

	claims []*claim
}

type claim struct {
	algo.Claim
	try, held, contended bool
}

// A Letter is a message with its sender and receiver.
type Letter struct {
	From int
	algo.Envelope
}

// Names returns names for the members of a view of the given size.
func Names(size int) []string {
	names := make([]string, size)
	for i := range names {
		names[i] = fmt.Sprint("node", i)
	}
	return names
}

// New returns a cluster at rest, with nothing in Sent or Story. It uses the Members, Cache and Textbook of cfg.
func New(t testing.TB, create func(algo.Config) algo.Algorithm, cfg algo.Config) *Cluster {
	c := &Cluster{t: t, create: create, config: cfg}
	c.Install(cfg.Members)
	c.Settle()
	c.Sent, c.Story = nil, nil
	return c
}

// Install starts a new view on all its members at once. They keep their holds, and their waiters ask again.
func (c *Cluster) Install(names []string) {
	old := c.Members
	c.Members, c.InFlight, c.config.Members = nil, nil, names
	for _, name := range names {
		m := &Member{Name: name}
		if i := slices.IndexFunc(old, func(o *Member) bool { return o.Name == name }); i >= 0 {
			m.claims = old[i].claims
		}
		c.Members = append(c.Members, m)
	}
	for i, m := range c.Members {
		cfg := c.config
		cfg.Self, cfg.Clock, cfg.Out = i, &m.Clock, &m.Effects
		for _, cl := range m.claims {
			if cl.contended = false; cl.held {
				cfg.Held = append(cfg.Held, cl.Claim)
			}
		}
		m.Machine = c.create(cfg)
		for _, cl := range m.claims {
			if !cl.held {
				m.Machine.Acquire(cl.Name, cl.Mode, cl.try)
			}
		}
		c.absorb(i)
	}
}

// Acquire starts a claim of member i.
func (c *Cluster) Acquire(i int, name string, mode algo.Mode, try bool) {
	m := c.Members[i]
	m.claims = append(m.claims, &claim{Claim: algo.Claim{Name: name, Mode: mode}, try: try})
	m.Machine.Acquire(name, mode, try)
	c.absorb(i)
}

// Release ends a claim of member i.
func (c *Cluster) Release(i int, name string) {
	c.Members[i].end(name)
	c.Members[i].Machine.Release(name)
	c.absorb(i)
}

// Use has member i claim a free name and release it, and lets the cluster settle after each.
func (c *Cluster) Use(i int, name string, mode algo.Mode) {
	c.t.Helper()
	c.Acquire(i, name, mode, false)
	c.Settle()
	require.True(c.t, c.Members[i].Holds(name), "member %d is not granted %q", i, name)
	c.Release(i, name)
	c.Settle()
}

// Deliver delivers the oldest message from one member to another.
func (c *Cluster) Deliver(from, to int) {
	at := slices.IndexFunc(c.InFlight, func(l Letter) bool { return l.From == from && l.To == to })
	if at < 0 {
		c.t.Fatalf("no message from member %d to %d", from, to)
	}
	l, m := c.InFlight[at], c.Members[to]
	copy(c.InFlight[1:], c.InFlight[:at]) // Cheap for the oldest, however many follow.
	c.InFlight = c.InFlight[1:]
	c.Story = append(c.Story, c.describe(l))
	m.Clock.Observe(l.Time)
	if err := m.Machine.Receive(from, l.Message); err != nil {
		c.t.Fatal(err)
	}
	c.absorb(to)
}

// Tick has a timer of member i run out, if it runs.
func (c *Cluster) Tick(i int, t algo.Timer) {
	if m := c.Members[i]; m.Running.Has(t) {
		m.Running = m.Running.Without(t)
		m.Machine.Tick(t)
		c.absorb(i)
	}
}

// Wait lets the cluster settle, and the given timers run out on every member, until none of them runs.
func (c *Cluster) Wait(timers ...algo.Timer) {
	for rounds, running := 0, true; running; rounds++ {
		require.Less(c.t, rounds, 1000, "the timers do not come to rest")
		running = false
		for _, t := range timers {
			c.Settle()
			for i, m := range c.Members {
				running = running || m.Running.Has(t)
				c.Tick(i, t)
			}
		}
	}
}

// Settle delivers messages, oldest first, until none is left. It returns how long that takes if each
// message takes one unit of time.
func (c *Cluster) Settle() (delays int) {
	for ; len(c.InFlight) > 0; delays++ {
		require.Less(c.t, delays, 1000, "the messages do not come to rest")
		for range len(c.InFlight) {
			c.Deliver(c.InFlight[0].From, c.InFlight[0].To)
		}
	}
	return delays
}

// Claims reports whether the member waits for name or holds it.
func (m *Member) Claims(name string) bool { return m.find(name) != nil }

// Holds reports whether the member holds name.
func (m *Member) Holds(name string) bool { return m.Claims(name) && m.find(name).held }

func (m *Member) find(name string) *claim {
	if i := slices.IndexFunc(m.claims, func(c *claim) bool { return c.Name == name }); i >= 0 {
		return m.claims[i]
	}
	return nil
}

func (m *Member) end(name string) {
	m.claims = slices.DeleteFunc(m.claims, func(c *claim) bool { return c.Name == name })
}

func (c *Cluster) absorb(i int) {
	m := c.Members[i]
	if err := m.Machine.Check(); err != nil {
		c.t.Fatalf("%s breaks an invariant: %v", m.Name, err)
	}
	for _, e := range m.Effects.Sent {
		e.Time = m.Clock.Tick()
		c.InFlight, c.Sent = append(c.InFlight, Letter{i, e}), append(c.Sent, Letter{i, e})
	}
	for _, name := range m.Effects.Granted {
		granted := m.find(name)
		for _, other := range c.Members {
			if other.Holds(name) && other.find(name).Mode.Conflicts(granted.Mode) {
				c.t.Fatalf("%s is granted %q, which %s holds", m.Name, name, other.Name)
			}
		}
		granted.held = true
		c.Story = append(c.Story, m.Name+" holds "+name)
	}
	for _, name := range m.Effects.Refused {
		m.end(name)
		c.Story = append(c.Story, m.Name+" is refused "+name)
	}
	for _, name := range m.Effects.Contended {
		if cl := m.find(name); cl.contended != m.Machine.Contended(name) {
			who := "nobody"
			if cl.contended = !cl.contended; cl.contended {
				who = "somebody"
			}
			c.Story = append(c.Story, fmt.Sprintf("%s learns that %s waits for %s", m.Name, who, name))
		}
	}
	m.Running |= m.Effects.Started
	m.Effects = algo.Effects{}
}

func (c *Cluster) describe(l Letter) string {
	words := []string{c.Members[l.From].Name + "->" + c.Members[l.To].Name, l.Kind.String(), l.Name}
	if l.Mode == algo.Shared {
		words = append(words, "shared")
	}
	if l.Try && l.Kind == algo.Want {
		words = append(words, "in vain")
	} else if l.Try {
		words = append(words, "try")
	}
	switch {
	case l.Stamp.Time != 0 && (l.Kind == algo.Unwant || l.Kind == algo.Rewant):
		words = append(words, fmt.Sprint(l.Stamp.Time))
	case l.Stamp.Time != 0:
		words = append(words, fmt.Sprintf("%d.%s", l.Stamp.Time, c.Members[l.Stamp.Node].Name))
	case l.Kind == algo.Refer || l.Kind == algo.Jump && l.Stamp.Node != l.To:
		words = append(words, "for "+c.Members[l.Stamp.Node].Name)
	}
	for signer := range l.Set.All() {
		words = append(words, "+"+c.Members[signer].Name)
	}
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")
}
