// Package mutextest gives a test a cluster of real nodes that it can cut, heal, crash and restart.
//
// The nodes talk through memory and open no socket. Inside [testing/synctest.Test] their leases run
// in virtual time, so a test of a failure takes milliseconds:
//
//	func TestJobStopsWhenItLosesTheLock(t *testing.T) {
//		synctest.Test(t, func(t *testing.T) {
//			cluster := mutextest.New(t, 3)
//			done := make(chan error)
//			go func() { done <- cluster.Node(0).Do(t.Context(), "report", job) }()
//			time.Sleep(time.Second) // The job is running.
//
//			cluster.Cut(0)
//			if _, err := cluster.Node(1).Lock(t.Context(), "report"); err != nil {
//				t.Fatal(err)
//			}
//			if err := <-done; !errors.Is(err, mutex.ErrLost) {
//				t.Fatalf("the job ended with %v", err)
//			}
//		})
//	}
//
// Nodes never fall idle, so synctest cannot tell that a test is stuck. Give a deadline to each wait
// that might not end. Outside synctest everything works too, in real time.
//
// Go 1.26's race detector can crash when two threads fire a bubble's timers at once. So with -race,
// GOMAXPROCS is 1 for as long as a cluster runs inside synctest. Races are found all the same.
package mutextest

import (
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/mutex"
)

// A Cluster is a group of nodes, numbered from 0. Its methods fail the test when they are misused, so call them from
// the test's own goroutine. Only Node may be called from any goroutine.
type Cluster struct {
	t   testing.TB
	bed *testbed.Bed

	mu    sync.Mutex
	nodes []*testbed.Node
}

// New starts size nodes, named node0, node1 and so on, and returns once they can all grant.
// They are stopped when the test ends.
//
// Each configure function is called with each node's Config, to set such things as Algorithm, Lease,
// DataDir or Logger. Leave Bind, Advertise, Join and Expect as they are. A node whose Guest is set
// locks through the members, whose AllowGuests is then set. A guest can be cut, crashed and restarted too:
//
//	mutextest.New(t, 4, func(c *mutex.Config) { c.Guest = c.Name == "node3" })
func New(t testing.TB, size int, configure ...func(*mutex.Config)) *Cluster {
	t.Helper()
	if size < 1 || size > algo.MaxMembers {
		t.Fatalf("mutextest: a cluster has 1 to %d nodes, not %d", algo.MaxMembers, size)
	}
	c := &Cluster{t: t, bed: testbed.New(t)}
	specs := testbed.Specs(size, func(i int) string { return "node" + strconv.Itoa(i) })
	for i := range specs {
		for _, f := range configure {
			f(&specs[i].Config)
		}
	}
	if !testbed.ConfigureGuests(specs) {
		t.Fatalf("mutextest: all %d nodes are guests: leave Guest unset on at least one", size)
	}
	var longest time.Duration // The longest lease decides how long forming takes.
	for _, spec := range specs {
		c.nodes, longest = append(c.nodes, c.start(spec)), max(longest, spec.Lease)
	}
	if err := testbed.Ready(3*longest+time.Minute, c.nodes...); err != nil {
		t.Fatalf("mutextest: %v", err)
	}
	return c
}

// Node returns node i. After Restart it returns the new node.
func (c *Cluster) Node(i int) *mutex.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[i].Node
}

// Cut silently drops all traffic between the given nodes and the rest, until Heal is called. The given nodes still
// reach each other. Several cuts can be in force at once, and a restart does not end them.
func (c *Cluster) Cut(nodes ...int) {
	c.t.Helper()
	for _, i := range nodes {
		near := c.node(i)
		for j, far := range c.nodes {
			if !slices.Contains(nodes, j) {
				c.bed.Net.Cut(near.Host, far.Host)
			}
		}
	}
}

// Heal ends every cut. It does not wait for nodes to rejoin. Use [mutex.Node.Ready] for that.
func (c *Cluster) Heal() { c.bed.Net.Heal() }

// Crash stops node i as if its process had been killed. The node unlocks nothing and tells nobody, so the others wait
// for its lease to run out. Your own goroutines keep running, and find the node closed and its holds lost.
func (c *Cluster) Crash(i int) {
	c.t.Helper()
	c.node(i).Crash()
}

// Restart crashes node i, if it is running, and starts it again with the same name and address. It does not wait for
// the node to rejoin. If the node has a DataDir, the new node uses a copy that was made at the crash.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	old := c.node(i)
	old.Crash()
	n := c.start(old.Spec)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[i] = n
}

func (c *Cluster) node(i int) *testbed.Node {
	c.t.Helper()
	if i < 0 || i >= len(c.nodes) {
		c.t.Fatalf("mutextest: there is no node %d: they are numbered from 0 to %d", i, len(c.nodes)-1)
	}
	return c.nodes[i]
}

func (c *Cluster) start(spec testbed.Spec) *testbed.Node {
	c.t.Helper()
	n, err := c.bed.Start(spec)
	if err != nil {
		c.t.Fatalf("mutextest: start %s: %v", spec.Name, err)
	}
	return n
}
