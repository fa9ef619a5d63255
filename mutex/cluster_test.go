package mutex_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/mutex"
)

// lease is the default. All time in these tests is virtual, so durations are exact and say nothing of speed.
const lease = 2 * time.Second

// A cluster is the nodes a, b and c on a testbed. Unlike a mutextest.Cluster, it can start a node late, twice, or with
// a clock that the test supplies.
type cluster struct {
	*testing.T
	algorithm mutex.Algorithm
	bed       *testbed.Bed
	network   *memnet.Network
	hosts     map[string]*memnet.Host
	a, b, c   *mutex.Node
}

type option = func(*mutex.Config)

// onNetwork runs test in a synctest bubble, once for each algorithm, with no node started. The test fails if a
// goroutine outlives its node.
func onNetwork(t *testing.T, test func(t *cluster)) {
	for _, algorithm := range testbed.Algorithms() {
		t.Run(algorithm.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				bed := testbed.New(t)
				test(&cluster{T: t, algorithm: algorithm, bed: bed, network: bed.Net, hosts: map[string]*memnet.Host{}})
			})
		})
	}
}

// onCluster is onNetwork with three nodes that are ready.
func onCluster(t *testing.T, test func(t *cluster)) {
	onNetwork(t, func(t *cluster) {
		t.form()
		test(t)
	})
}

func (t *cluster) form(options ...option) {
	t.a, t.b, t.c = t.start("a", options...), t.start("b", options...), t.start("c", options...)
	t.ready(t.a, t.b, t.c)
}

func (t *cluster) spec(name string) testbed.Spec {
	ip := testbed.IP(int(name[0] - 'a'))
	return testbed.Spec{IP: ip, Config: mutex.Config{
		Name: name, Bind: ip, Join: []string{"10.0.0.1", "10.0.0.2", "10.0.0.3"},
		Expect: 3, Algorithm: t.algorithm, Insecure: true,
	}}
}

// config is for a test of Start itself.
func (t *cluster) config(name string, options ...option) mutex.Config {
	node, cfg := t.bed.Prepare(t.spec(name), options...)
	t.hosts[name] = node.Host
	return cfg
}

func (t *cluster) start(name string, options ...option) *mutex.Node {
	t.Helper()
	node, err := t.bed.Start(t.spec(name), options...)
	require.NoError(t, err)
	t.hosts[name] = node.Host
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	return node.Node
}

func (t *cluster) ready(nodes ...*mutex.Node) {
	t.Helper()
	for _, node := range nodes {
		require.NoError(t, node.Ready(t.within(5*lease)))
	}
	synctest.Wait()
}

// cut cuts a node off from all others.
func (t *cluster) cut(name string) {
	for other, h := range t.hosts {
		if other != name {
			t.network.Cut(t.hosts[name], h)
		}
	}
}

// crash stops a node without telling the others.
func (t *cluster) crash(name string, node *mutex.Node) {
	t.hosts[name].Crash()
	require.NoError(t, node.Close())
}

func (t *cluster) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// patiently returns a context whose deadline a passing test never reaches.
func (t *cluster) patiently() context.Context { return t.within(time.Minute) }

func (t *cluster) must(hold *mutex.Hold, err error) *mutex.Hold {
	t.Helper()
	require.NoError(t, err)
	return hold
}

func (t *cluster) lock(node *mutex.Node, name string) *mutex.Hold {
	t.Helper()
	return t.must(node.Lock(t.patiently(), name))
}

func (t *cluster) unlock(holds ...*mutex.Hold) {
	t.Helper()
	for _, hold := range holds {
		require.NoError(t, hold.Unlock())
	}
	synctest.Wait()
}

// A call runs in the background.
type call struct {
	t    *cluster
	done chan struct{}
	hold *mutex.Hold
	err  error
}

// begin starts f, and returns once f has finished or is blocked. No time passes.
func (t *cluster) begin(f func() (*mutex.Hold, error)) *call {
	c := &call{t: t, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.hold, c.err = f()
	}()
	synctest.Wait()
	return c
}

func (t *cluster) run(f func() error) *call {
	return t.begin(func() (*mutex.Hold, error) { return nil, f() })
}

// queue starts a Lock that must wait.
func (t *cluster) queue(node *mutex.Node, name string) *call {
	t.Helper()
	ctx := t.patiently()
	c := t.begin(func() (*mutex.Hold, error) { return node.Lock(ctx, name) })
	require.True(t, c.waits(), "the lock was not waited for")
	return c
}

func (c *call) waits() bool { return !isClosed(c.done) }

func (c *call) result() error {
	<-c.done
	return c.err
}

func (c *call) granted() *mutex.Hold {
	c.t.Helper()
	require.NoError(c.t, c.result())
	return c.hold
}

func isClosed(c <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func errorOf[T any](_ T, err error) error { return err }
