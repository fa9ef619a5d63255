package scenarios

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/mutex"
)

const (
	lease   = 2 * time.Second // The default.
	forming = lease + lease/4 // From the start of the last founder.
	delay   = time.Millisecond
	forever = 30 * time.Second // The bound on a wait for which nothing is promised.
	secret  = "the first secret of the scenarios"
)

var alwaysSecret = flag.Bool("secret", false, "set Secret in every scenario")

var algorithms = []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing}

type spec = testbed.Spec

// A world is the machines of one run of a test.
type world struct {
	*testbed.Bed
	t         *testing.T
	algorithm mutex.Algorithm
	quiet     bool // Nodes that start do not contend in the background.

	ledger ledger
	core   zapcore.Core
	logs   *observer.ObservedLogs
	tasks  sync.WaitGroup
}

// scenario runs a test in virtual time, once for each algorithm. If it fails, the nodes' logs are shown.
func scenario(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	for _, algorithm := range testbed.Algorithms() {
		t.Run(algorithm.String(), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				w := &world{Bed: testbed.New(t), t: t, algorithm: algorithm}
				w.core, w.logs = observer.New(zap.InfoLevel)
				w.Net.SetDelay(delay)
				t.Cleanup(w.end)
				test(t, w)
			})
		})
	}
}

func (w *world) end() {
	w.tasks.Wait()
	assert.NoError(w.t, w.ledger.check())
	if w.t.Failed() {
		for _, line := range w.logs.All() {
			w.t.Log(line.Time.Format("04:05.000"), line.LoggerName, line.Message, line.ContextMap())
		}
		w.t.Log(time.Now().Format("04:05.000"), "the test ended")
	}
}

// specs describes a cluster of nodes named a, b, c and so on.
func (w *world) specs(size int, changes ...func(*spec)) []spec {
	specs := testbed.Specs(size, func(i int) string { return string(rune('a' + i)) })
	for i := range specs {
		s := &specs[i]
		s.Algorithm = w.algorithm
		if *alwaysSecret {
			withSecret(s)
		}
		for _, change := range changes {
			change(s)
		}
	}
	return specs
}

func withSecret(s *spec) { s.Secret, s.Insecure = secret, false }

func (w *world) withDataDir(s *spec) { s.DataDir = w.t.TempDir() }

// form starts nodes and waits until they are one cluster. The first is its oldest member.
func (w *world) form(specs []spec) []*node {
	w.t.Helper()
	nodes := make([]*node, len(specs))
	for i, s := range specs {
		nodes[i] = w.start(s)
	}
	w.settle(specs[0].Lease+forever, nodes...)
	return nodes
}

// trio forms a cluster of three.
func (w *world) trio(changes ...func(*spec)) (a, b, c *node) {
	w.t.Helper()
	nodes := w.form(w.specs(3, changes...))
	return nodes[0], nodes[1], nodes[2]
}

func (w *world) start(s spec, changes ...func(*spec)) *node {
	w.t.Helper()
	for _, change := range changes {
		change(&s)
	}
	s.Logger = zap.New(w.core).Named(s.Name + "@" + s.IP)
	started, err := w.Start(s)
	require.NoError(w.t, err)
	n := &node{Node: started, w: w}
	if !w.quiet {
		w.tasks.Go(n.contend)
	}
	return n
}

// settle waits until the nodes can all grant, in a view of just them.
func (w *world) settle(within time.Duration, nodes ...*node) {
	w.t.Helper()
	var names []string
	for _, n := range nodes {
		names = append(names, n.Spec.Name)
	}
	slices.Sort(names)
	for deadline := time.Now().Add(within); ; time.Sleep(10 * time.Millisecond) {
		i := slices.IndexFunc(nodes, func(n *node) bool { return n.why() != nil || !slices.Equal(n.Members(), names) })
		if i < 0 {
			return
		}
		if n := nodes[i]; !time.Now().Before(deadline) {
			w.t.Fatalf("after %v %s has the view %v, not %v: %v", within, n.Spec.Name, n.Members(), names, n.why())
		}
	}
}

// serve checks that each of the nodes is granted a name in turn, all within the given time.
func (w *world) serve(within time.Duration, nodes ...*node) {
	w.t.Helper()
	deadline := time.Now().Add(within)
	for _, n := range nodes {
		require.NoError(w.t, n.ask("turn").granted(time.Until(deadline)).Unlock())
	}
}

// shut checks that none of the nodes grants anything for a while.
func (w *world) shut(during time.Duration, nodes ...*node) {
	w.t.Helper()
	for end := time.Now().Add(during); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		for _, n := range nodes {
			require.ErrorIs(w.t, n.why(), mutex.ErrNoQuorum, "%s can grant", n.Spec.Name)
		}
	}
}

// publish makes a DNS name resolve to the machines of the specs.
func (w *world) publish(name string, specs []spec) {
	var ips []string
	for _, s := range specs {
		ips = append(ips, s.IP)
	}
	w.Net.SetName(name, ips...)
}

// isolate cuts n off from the others.
func (w *world) isolate(n *node, others ...*node) {
	for _, other := range others {
		w.Net.Cut(n.Host, other.Host)
	}
}

type node struct {
	*testbed.Node
	w      *world
	grants atomic.Int64 // Those of contend.
}

// contend keeps taking the name that all nodes want, so that faults meet lock traffic.
func (n *node) contend() {
	ctx := n.w.t.Context()
	for ctx.Err() == nil {
		hold, err := n.tryTo(ctx, n.Lock, "busy")
		if err != nil {
			if ctx.Err() == nil && !errors.Is(err, mutex.ErrClosed) {
				n.w.t.Errorf("%s stopped waiting: %v", n.Spec.Name, err)
			}
			return
		}
		n.grants.Add(1)
		time.Sleep(170 * time.Millisecond)
		for n.Frozen() && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		_ = hold.Unlock() // It may have been lost.
	}
}

// tryTo calls Lock or TryLock, and enters a grant in the ledger.
func (n *node) tryTo(ctx context.Context, lock func(context.Context, string) (*mutex.Hold, error), name string) (*mutex.Hold, error) {
	hold, err := lock(ctx, name)
	if err == nil {
		n.w.ledger.record(n, n.Spec.Cluster+name, hold)
	}
	return hold, err
}

func (n *node) lock(name string) *mutex.Hold {
	n.w.t.Helper()
	return n.ask(name).granted(forever)
}

// why returns why the node cannot grant at this moment, or nil.
func (n *node) why() error {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return n.Ready(ctx)
}

func (n *node) thaw() {
	n.Thaw()
	n.w.ledger.woke(n)
}

// restart kills the node and starts it again at once.
func (n *node) restart(changes ...func(*spec)) *node {
	n.w.t.Helper()
	n.Crash()
	return n.w.start(n.Spec, changes...)
}

// logged returns the node's log lines that contain text.
func (n *node) logged(text string) []string {
	var lines []string
	for _, entry := range n.w.logs.All() {
		line := fmt.Sprint(entry.Message, entry.ContextMap())
		if entry.LoggerName == n.Spec.Logger.Name() && strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

// A request is a call of Lock in the background.
type request struct {
	n      *node
	cancel context.CancelFunc
	done   chan struct{}
	hold   *mutex.Hold
	err    error
}

func (n *node) ask(name string) *request {
	ctx, cancel := context.WithCancel(n.w.t.Context())
	r := &request{n: n, cancel: cancel, done: make(chan struct{})}
	n.w.tasks.Go(func() {
		defer close(r.done)
		r.hold, r.err = n.tryTo(ctx, n.Lock, name)
	})
	synctest.Wait()
	return r
}

func (r *request) granted(within time.Duration) *mutex.Hold {
	r.n.w.t.Helper()
	select {
	case <-r.done:
	case <-time.After(within):
		r.cancel()
		<-r.done
	}
	require.NoError(r.n.w.t, r.err, "%s was not granted within %v", r.n.Spec.Name, within)
	return r.hold
}

// waits checks that the call has not returned after some more time.
func (r *request) waits(during time.Duration) {
	r.n.w.t.Helper()
	time.Sleep(during)
	synctest.Wait()
	select {
	case <-r.done:
		r.n.w.t.Fatalf("%s's Lock returned, with the error %v", r.n.Spec.Name, r.err)
	default:
	}
}
