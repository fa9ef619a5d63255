package locks

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/race"
	"github.com/peerlock/peerlock/internal/wire"
)

// A worker is a goroutine of nested calls: each of its stack is within the one before.
type worker struct {
	node  *node
	stack []*call
}

// A workload is workers that nest at random, with an oracle that sees them all at once.
type workload struct {
	*cluster
	workers []*worker
	stuckAt map[*call]wire.Time // When a waiter was last in a deadlock.
	failed  int
}

func newWorkload(t *testing.T, kind wire.Algorithm, seed uint64) *workload {
	random := rand.New(rand.NewPCG(seed, 0))
	w := &workload{cluster: newCluster(t, kind, 1+random.IntN(4), Config{Cache: 1 + random.IntN(8)}), stuckAt: map[*call]wire.Time{}}
	w.random, w.jitter = random, time.Duration(random.IntN(120))*time.Millisecond
	for range 3 + random.IntN(6) {
		w.workers = append(w.workers, &worker{node: w.nodes[random.IntN(len(w.nodes))]})
	}
	return w
}

func (k *worker) top() *call {
	if len(k.stack) == 0 {
		return nil
	}
	return k.stack[len(k.stack)-1]
}

func (k *worker) pop() {
	k.top().end()
	k.stack = k.stack[:len(k.stack)-1]
}

func (k *worker) push(spec Spec) *call {
	if top := k.top(); top != nil {
		spec.Within = &top.Request
	}
	k.stack = append(k.stack, k.node.start(spec))
	return k.top()
}

func (w *workload) anySpec(readers bool) Spec {
	name := func() string { return fmt.Sprint(w.random.IntN(6)) }
	switch roll := w.random.IntN(10); {
	case roll < 2 && readers:
		return Spec{Name: name(), Shared: true}
	case roll == 2:
		return Spec{Names: []string{name(), name(), name()}}
	case roll == 3 || roll == 4:
		return Spec{Name: "s", Limit: 2}
	case roll == 5:
		return Spec{Name: name(), Try: true}
	}
	return Spec{Name: name()}
}

// blocks reports whether the stuck workers leave the waiter r no way in.
func blocks(stuck []*worker, r *call) bool {
	inside := 0
	for _, k := range stuck {
		for _, h := range k.stack {
			names := h.subjects()
			if h.State() != Held {
				if h == r || h.State() != Waiting || h.spec.Names == nil {
					continue
				}
				names = names[:len(h.multiLock().tickets)-1]
			}
			if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(r.subjects(), name) }) && (!h.spec.Shared || !r.spec.Shared) {
				inside++
			}
		}
	}
	return inside >= max(r.spec.Limit, 1)
}

// stuck returns the workers that can never move again.
func (w *workload) stuck() []*worker {
	stuck := slices.DeleteFunc(slices.Clone(w.workers), func(k *worker) bool {
		return k.top() == nil || k.top().State() != Waiting || k.top().spec.Try
	})
	for {
		i := slices.IndexFunc(stuck, func(k *worker) bool { return !blocks(stuck, k.top()) })
		if i < 0 {
			return stuck
		}
		stuck = slices.Delete(stuck, i, i+1)
	}
}

// pass lets a little time go by, and checks that whoever fails meanwhile was lately in a deadlock.
func (w *workload) pass() {
	for _, k := range w.stuck() {
		w.stuckAt[k.top()] = w.now
	}
	w.run(20 * time.Millisecond)
	for _, k := range w.workers {
		if r := k.top(); r != nil && r.State() == Deadlock {
			at, was := w.stuckAt[r]
			require.True(w.t, was && w.now-at <= searchTimeout+40*time.Millisecond, "a cycle that never existed: %v", r.Cycle())
			w.failed++
			k.pop()
		}
	}
}

// act moves one worker, or changes the view.
func (w *workload) act(spec func(*worker) (Spec, bool)) {
	k := w.workers[w.random.IntN(len(w.workers))]
	switch r := k.top(); {
	case w.random.IntN(100) == 0:
		members := slices.Clone(w.nodes)
		w.random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		w.changeView(members...)
	case r != nil && r.State() == Waiting && w.random.IntN(8) > 0:
	case r != nil && (r.State() != Held || w.random.IntN(3) == 0):
		k.pop()
	default:
		if s, ok := spec(k); ok && k.push(s).State() == Deadlock {
			require.Len(w.t, k.top().Cycle(), 1)
			k.pop()
		}
	}
}

// finish has the workers unlock whatever they get, and checks that all of them come to an end.
func (w *workload) finish() {
	for range 1000 {
		busy := false
		for _, k := range w.workers {
			for k.top() != nil && k.top().State() != Waiting {
				k.pop()
			}
			busy = busy || k.top() != nil
		}
		if !busy {
			w.drain()
			return
		}
		w.pass()
	}
	w.t.Fatal("some workers wait for ever")
}

func TestOnlyWaitsInADeadlockFailAndEveryDeadlockEnds(t *testing.T) {
	race.SkipLongPureTest(t)
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		failed := 0
		for seed := range uint64(60) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				w, readers := newWorkload(t, kind, seed), seed%2 == 0
				for range 600 {
					w.act(func(*worker) (Spec, bool) { return w.anySpec(readers), true })
					w.pass()
				}
				if failed += w.failed; readers {
					w.drain() // A reader behind a writer may be in a cycle that is not seen.
				} else {
					w.finish()
				}
			})
		}
		require.Greater(t, failed, 100)
	})
}

func TestNestingInOneOrderNeverFails(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		for seed := range uint64(30) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				w := newWorkload(t, kind, seed)
				for range 600 {
					w.act(func(k *worker) (Spec, bool) {
						next := call{spec: w.anySpec(true)}
						return next.spec, k.top() == nil || slices.Max(k.top().subjects()) < slices.Min(next.subjects())
					})
					w.pass()
				}
				w.finish()
				for _, n := range w.nodes {
					require.Zero(t, n.Meter().Deadlocks)
				}
			})
		}
	})
}
