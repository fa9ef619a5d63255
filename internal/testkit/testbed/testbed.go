// Package testbed runs real nodes on machines that a test controls. Their network is in memory, and their clocks can be
// stopped or stepped. It works in the virtual time of testing/synctest.
package testbed

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/bubble"
	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/mutex"
)

// A Bed holds nodes, and closes them all when the test ends.
type Bed struct {
	Net *memnet.Network

	t       testing.TB
	closing sync.WaitGroup

	mu    sync.Mutex
	nodes []*Node
}

// A Spec has everything that is needed to start a node.
type Spec struct {
	mutex.Config
	IP   string        // IP is the address of the node's machine.
	Skew time.Duration // Skew is how far that machine's wall clock is ahead.
}

// New returns a Bed with no nodes.
func New(t testing.TB) *Bed {
	bubble.Guard(t)
	b := &Bed{Net: memnet.New(), t: t}
	t.Cleanup(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, n := range b.nodes {
			n.stop()
		}
		b.closing.Wait()
	})
	return b
}

// IP returns the address of machine number i, counting from 0.
func IP(i int) string { return fmt.Sprintf("10.0.0.%d", i+1) }

// Specs describes a cluster in which machine i runs a node named name(i). Every node is a seed, and lists all nodes in
// Join.
func Specs(size int, name func(i int) string) []Spec {
	specs := make([]Spec, size)
	for i := range specs {
		specs[i] = Spec{IP: IP(i), Config: mutex.Config{Name: name(i), Bind: ":7946", Expect: size, Insecure: true}}
		for peer := range size {
			specs[i].Join = append(specs[i].Join, IP(peer)+":7946")
		}
	}
	return specs
}

// ConfigureGuests adjusts Join, Expect and AllowGuests after some of the specs have been made guests. It reports
// whether any member is left.
func ConfigureGuests(specs []Spec) bool {
	var members []string
	for _, s := range specs {
		if !s.Guest {
			members = append(members, s.IP+":7946")
		}
	}
	if len(members) == len(specs) {
		return true
	}
	for i := range specs {
		s := &specs[i]
		if s.Join, s.Expect, s.AllowGuests = members, len(members), !s.Guest; s.Guest {
			s.Bind, s.Expect = "", 0
		}
	}
	return len(members) > 0
}

// Prepare makes a new machine, which replaces any other with the same address. It returns the Config that would start a
// node there. The changes apply to that Config and not to Spec, and may replace the machine's network or clocks.
func (b *Bed) Prepare(spec Spec, changes ...func(*mutex.Config)) (*Node, mutex.Config) {
	n := &Node{Spec: spec, Host: b.Net.Host(spec.IP), bed: b, clock: clock{start: time.Now(), skew: spec.Skew}}
	cfg := spec.Config
	system.Attach(&cfg, system.Machine{Network: n.Host, Now: n.clock.now, Wall: n.clock.wall})
	for _, change := range changes {
		change(&cfg)
	}
	return n, cfg
}

// Start prepares a machine, and starts its node.
func (b *Bed) Start(spec Spec, changes ...func(*mutex.Config)) (*Node, error) {
	n, cfg := b.Prepare(spec, changes...)
	var err error
	if n.Node, err = mutex.Start(cfg); err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.nodes = append(b.nodes, n)
	return n, nil
}

// Ready waits until all of the nodes can grant. If the time runs out, its error says why one of them cannot.
func Ready(within time.Duration, nodes ...*Node) error {
	ctx, cancel := context.WithTimeout(context.Background(), within)
	defer cancel()
	for _, n := range nodes {
		if err := n.Ready(ctx); err != nil {
			return fmt.Errorf("%s is not ready after %v: %w", n.Spec.Name, within, err)
		}
	}
	return nil
}
