package locks

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	lease   = 2 * time.Second
	forever = 1000 * time.Hour
)

// A cluster is some machines on a simulated clock and network. The test plays the part of views. At
// every grant the cluster checks exclusion and fences.
type cluster struct {
	t        testing.TB
	random   *rand.Rand
	marks    algo.Marks
	now      wire.Time
	jitter   time.Duration // The longest that a batch takes.
	view     *wire.View
	nodes    []*node
	flights  []flight // Oldest first.
	batches  int      // How many with messages have been sent.
	messages int

	holders map[string][]*call // By subject.
	fences  map[string]fences
	grants  []*call
}

type node struct {
	*Machine
	c        *cluster
	name     string
	standing *wire.Standing
	needs    wire.Needs
	stalled  bool // stalled is true while the batches for the node stay in flight.
}

type flight struct {
	from, to *node
	at       wire.Time
	batch    wire.Batch
}

// fences are the highest so far of one subject.
type fences struct{ any, exclusive int64 }

// A call is a request with what it asked for.
type call struct {
	Request
	node    *node
	spec    Spec
	granted bool
}

var algorithms = []struct {
	name string
	kind wire.Algorithm
}{{"ricart-agrawala", wire.RicartAgrawala}, {"ring", wire.TokenRing}}

func onBoth(t *testing.T, test func(t *testing.T, kind wire.Algorithm)) {
	for _, a := range algorithms {
		t.Run(a.name, func(t *testing.T) { test(t, a.kind) })
	}
}

// onThree runs a test on three nodes, and then checks that releasing everything leaves nothing behind.
func onThree(t *testing.T, test func(t *testing.T, c *cluster, x, y, z *node)) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 3, Config{})
		test(t, c, c.nodes[0], c.nodes[1], c.nodes[2])
		c.drain()
	})
}

// newCluster starts nodes called x, y, z, n3 and so on, in one view and with leases that last.
func newCluster(t testing.TB, kind wire.Algorithm, size int, cfg Config) *cluster {
	c := &cluster{
		t: t, random: rand.New(rand.NewPCG(1, 1)), marks: algo.Marks{}, now: time.Second,
		view:    &wire.View{ViewID: wire.ViewID{Cluster: 7}, Algorithm: kind, Lease: lease, Wait: lease},
		holders: map[string][]*call{}, fences: map[string]fences{},
	}
	cfg.Lease, cfg.Marks = lease, c.marks
	for i := range size {
		cfg.NoYield = true
		n := &node{Machine: New(cfg), c: c, name: fmt.Sprint("n", i), standing: &wire.Standing{Until: forever, Notice: forever}}
		if i < 3 {
			n.name = "xyz"[i : i+1]
		}
		c.nodes = append(c.nodes, n)
	}
	c.changeView(c.nodes...)
	return c
}

// nextView makes a view of the given nodes, which none has installed yet.
func (c *cluster) nextView(members ...*node) {
	v := *c.view
	v.Epoch, v.Base, v.Members = v.Epoch+1, v.Base+wire.FenceRange, nil
	for _, n := range members {
		v.Members = append(v.Members, wire.Member{Name: n.name})
	}
	c.view = &v
}

func (c *cluster) changeView(members ...*node) {
	c.nextView(members...)
	for _, n := range members {
		n.installView()
	}
	c.deliver()
}

func (n *node) installView() {
	n.stand(func(s *wire.Standing) { s.View, s.Self = n.c.view, slices.Index(n.c.view.Names(), n.name) })
}

func (n *node) stand(change func(*wire.Standing)) {
	s := *n.standing
	change(&s)
	n.standing = &s
	n.do(func() {})
}

// leaseFor gives the node a lease that ends after d.
func (n *node) leaseFor(d time.Duration) {
	n.stand(func(s *wire.Standing) { s.Until, s.Notice = n.c.now+d, n.c.now+d-lease/10 })
}

// do drives the machine through one input, and puts what it sends in flight.
func (n *node) do(input func()) {
	c := n.c
	n.Advance(c.now, n.standing)
	input()
	out := n.Output()
	if out.Problem != nil {
		c.t.Fatalf("%s: %v", n.name, out.Problem)
	}
	n.needs = out.Needs
	for member := range out.Due.All() {
		to := c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == out.View.Members[member].Name })]
		for b, ok := n.Pull(member); ok; b, ok = n.Pull(member) {
			at := c.now + time.Duration(c.random.Int64N(int64(c.jitter)+1))
			c.flights = append(c.flights, flight{n, to, at, b})
			c.batches += min(len(b.Messages), 1)
			c.messages += len(b.Messages)
		}
	}
}

// heads returns the flights that are next on their links, and whose receivers listen.
func (c *cluster) heads() (heads []int) {
	for i, f := range c.flights {
		sameLink := func(h int) bool { return c.flights[h].from == f.from && c.flights[h].to == f.to }
		if !f.to.stalled && !slices.ContainsFunc(heads, sameLink) {
			heads = append(heads, i)
		}
	}
	return heads
}

// step delivers one batch that is due, if there is one.
func (c *cluster) step() bool {
	due := slices.DeleteFunc(c.heads(), func(i int) bool { return c.flights[i].at > c.now })
	if len(due) == 0 {
		return false
	}
	i := due[c.random.IntN(len(due))]
	f := c.flights[i]
	c.flights = slices.Delete(c.flights, i, i+1)
	b := f.batch
	f.to.do(func() { f.to.Receive(b) })
	return true
}

func (c *cluster) deliver() {
	for steps := 0; c.step(); steps++ {
		if steps > 100_000 {
			c.t.Fatal("the messages never end")
		}
	}
}

// run lets time pass.
func (c *cluster) run(d time.Duration) {
	for end := c.now + d; ; {
		c.deliver()
		if c.now == end {
			return
		}
		next := end
		for _, i := range c.heads() {
			next = min(next, c.flights[i].at)
		}
		for _, n := range c.nodes {
			next = min(next, n.deadline())
		}
		if next <= c.now {
			c.t.Fatal("a deadline is not in the future")
		}
		c.now = next
		for _, n := range c.nodes {
			n.do(func() {})
		}
	}
}

// drain releases everything, and checks that nothing stays held or queued.
func (c *cluster) drain() {
	for _, n := range c.nodes {
		n.stalled = false
		n.do(func() {
			all := n.holds.allRequests()
			for _, waits := range []bool{true, false} {
				for _, r := range all {
					if waits == (r.State() == Waiting) {
						n.Release(r)
					}
				}
			}
		})
	}
	c.run(time.Hour + 3*algo.Sweep.Period())
	for _, n := range c.nodes {
		require.Empty(c.t, n.table.all, "locks left on %s", n.name)
		require.Equal(c.t, wire.Never, n.timers.Next(), "timers left on %s", n.name)
		require.Equal(c.t, len(n.watcher.watches), n.client.Len(), "queries left on %s", n.name)
		require.Empty(c.t, n.waits.tracked.elements, "tracked waits left on %s", n.name)
		if n.view == c.view { // A node that was dropped still has the waits of its last view.
			require.Empty(c.t, slices.Collect(maps.Keys(n.slots.byName)), "semaphores left on %s", n.name)
		}
		require.Zero(c.t, n.Meter().Held, "holds counted on %s", n.name)
		require.Zero(c.t, n.Meter().Waiting, "waits counted on %s", n.name)
	}
}

// start makes a request, and delivers nothing.
func (n *node) start(spec Spec) *call {
	if spec.Window > 0 && spec.Caller == 0 {
		spec.Caller = n.c.random.Uint64()
	}
	r := &call{node: n, spec: spec}
	r.Observer = r
	n.do(func() { n.Acquire(&r.Request, spec) })
	return r
}

// request makes a request, and delivers all that follows.
func (n *node) request(spec Spec) *call {
	r := n.start(spec)
	n.c.deliver()
	return r
}

func (n *node) lock(name string) *call             { return n.request(Spec{Name: name}) }
func (n *node) read(name string) *call             { return n.request(Spec{Name: name, Shared: true}) }
func (n *node) try(name string) *call              { return n.request(Spec{Name: name, Try: true}) }
func (n *node) lockAll(names ...string) *call      { return n.request(Spec{Names: names}) }
func (n *node) enter(name string, limit int) *call { return n.request(Spec{Name: name, Limit: limit}) }

// nest makes a request within r.
func (r *call) nest(spec Spec) *call {
	spec.Within = &r.Request
	return r.node.request(spec)
}

func (r *call) lock(name string) *call { return r.nest(Spec{Name: name}) }

// end releases r, and delivers nothing.
func (r *call) end() (was State) {
	r.node.do(func() { was = r.node.Release(&r.Request) })
	return was
}

func (r *call) release() State {
	defer r.node.c.deliver()
	return r.end()
}

// subjects returns the names of a request, with those of semaphores set apart.
func (r *call) subjects() []string {
	switch {
	case r.spec.Names != nil:
		return slices.Compact(slices.Sorted(slices.Values(r.spec.Names)))
	case r.spec.Limit > 0:
		return []string{"semaphore " + r.spec.Name}
	}
	return []string{r.spec.Name}
}

// Changed checks a grant against the other holds and the earlier fences.
func (r *call) Changed() {
	c := r.node.c
	if r.State() != Held || r.granted {
		return
	}
	r.granted, c.grants = true, append(c.grants, r)
	if s := r.node.standing; c.now >= s.Notice || r.Fence() <= s.View.Base || r.Fence() >= s.View.Base+int64(r.node.cfg.FenceRange) {
		c.t.Fatalf("%+v is granted outside the lease or the view's fences", r.spec)
	}
	for _, subject := range r.subjects() {
		holders := slices.DeleteFunc(c.holders[subject], func(h *call) bool { return h.State() != Held })
		holders = append(holders, r)
		c.holders[subject] = holders
		capacity := 1
		for _, h := range holders {
			capacity = max(capacity, h.spec.Limit)
		}
		if len(holders) > capacity && slices.ContainsFunc(holders, func(h *call) bool { return !h.spec.Shared }) {
			c.t.Fatalf("%q has %d holders", subject, len(holders))
		}
		f := c.fences[subject]
		if r.Fence() <= f.exclusive || !r.spec.Shared && r.Fence() <= f.any {
			c.t.Fatalf("%q has the fence %d after %+v", subject, r.Fence(), f)
		}
		if f.any = max(f.any, r.Fence()); !r.spec.Shared {
			f.exclusive = r.Fence()
		}
		c.fences[subject] = f
	}
}

var stateNames = map[State]string{
	Waiting: "waiting", Held: "held", Lost: "lost", Expired: "expired", Evicted: "evicted", Released: "released",
	Refused: "refused", NoQuorum: "without a quorum", Deadlock: "deadlocked", Aborted: "aborted", Denied: "denied",
}

func are(t testing.TB, want State, calls ...*call) {
	t.Helper()
	for i, r := range calls {
		if got := r.State(); got != want {
			t.Fatalf("call %d, on %s, is %s and not %s: %+v", i, r.node.name, stateNames[got], stateNames[want], r.spec)
		}
	}
}

func having(state State, calls []*call) []*call {
	return slices.DeleteFunc(slices.Clone(calls), func(r *call) bool { return r.State() != state })
}

func (n *node) grants() (count uint64) {
	for _, c := range n.meter.Waits.Counts {
		count += c
	}
	return count
}
