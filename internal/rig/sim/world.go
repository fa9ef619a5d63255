package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
)

// Options says how to run a history. None of them changes what happens in it.
type Options struct {
	Marks algo.Marks // Counts the rare branches reached, if not nil.
	Log   io.Writer  // Receives the history, if not nil.
	Story string     // If set, a seed whose story has another name is skipped, unless this names an aside.
}

// A Violation is a broken promise.
type Violation struct {
	Promise string
	Detail  string
}

func (v *Violation) Error() string { return v.Promise + ": " + v.Detail }

// A world is one history in the making. Its time is true time, which no node can read.
type world struct {
	plan
	Options
	rand       *rand.Rand
	now        time.Duration
	events     queue
	atOnce     int           // Events since time last moved.
	shortest   time.Duration // The shortest lease that a process has asked for.
	nodes      []*node
	guests     []*node
	grants     map[grant]origin
	guaranteed map[uint64]time.Duration // guaranteed has, for each session, the latest time until which a host has said that it keeps the names.
	net        network
	storm      storm
	platform   platform
	views      viewChecker
	holds      holdChecker
	once       onceChecker

	renamed int // How many new names nodes have been given.

	idle        bool          // The programs start nothing new.
	guestsSafe  bool          // Nothing happens that may cost a guest a hold.
	clocksReset bool          // Every wall clock says 1970.
	clocksLag   time.Duration // How far every wall clock is behind.
}

// Run plays the history of a seed, and returns the first promise that it breaks, or nil.
func Run(seed uint64, options Options) (violation *Violation) {
	r := rand.New(rand.NewPCG(seed, 0))
	p := newPlan(r)
	if i := slices.IndexFunc(asides, func(s story) bool { return s.name == options.Story }); i >= 0 {
		p = planFrom(asides[i:i+1], r)
	}
	if options.Story != "" && p.story.name != options.Story {
		return nil
	}
	w := newWorld(p, r, options)
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *Violation:
			violation = failure
		default:
			violation = &Violation{"no panic", fmt.Sprintf("%v\n%s", failure, debug.Stack())}
		}
	}()
	w.logf(nil, "%v", w.plan)
	w.toil()
	w.story.tell(w)
	w.drain(w.living())
	return nil
}

func newWorld(p plan, r *rand.Rand, options Options) *world {
	w := &world{plan: p, Options: options, rand: r, shortest: p.lease, views: newViewChecker(), net: newNetwork(p.size)}
	w.holds.byName = map[realmName]*record{}
	for i := range p.size {
		w.nodes = append(w.nodes, w.newNode(i))
	}
	w.addGuests()
	return w
}

// fail ends the history.
func (w *world) fail(promise, format string, args ...any) {
	w.logf(nil, "BROKEN %s", promise)
	panic(&Violation{promise, fmt.Sprintf("at %v, in %v: ", w.now, w.plan) + fmt.Sprintf(format, args...)})
}

func (w *world) logf(n *node, format string, args ...any) {
	if w.Log == nil {
		return
	}
	who := "-"
	if n != nil {
		who = n.name
	}
	fmt.Fprintf(w.Log, "%12.6f %s %s\n", w.now.Seconds(), who, fmt.Sprintf(format, args...))
}

// after schedules something that the world does.
func (w *world) after(delay time.Duration, do func()) { w.events.push(w.now+delay, event{do: do}) }

// run lets time pass.
func (w *world) run(span time.Duration) { w.runUntil(span, func() bool { return false }) }

// runUntil lets time pass until done, which it asks now and then, or for span at most. It reports
// whether it was done.
func (w *world) runUntil(span time.Duration, done func() bool) bool {
	for end := w.now + span; !done(); {
		if w.now >= end {
			return false
		}
		stop := min(end, w.now+w.lease/40)
		for e, ok := w.events.popUntil(stop); ok; e, ok = w.events.popUntil(stop) {
			if w.atOnce++; e.at > w.now {
				w.atOnce = 0
			} else if w.atOnce > 100_000 {
				w.fail("progress", "time stands still")
			}
			w.now = e.at
			w.happen(e.event)
		}
		w.now = stop
	}
	return true
}

func (w *world) happen(e event) {
	switch p := e.to; {
	case p == nil:
		e.do()
	case p.dead:
	case w.now < p.resumes:
		w.events.push(p.resumes, e)
	case e.do != nil:
		e.do()
	case e.control != nil:
		p.members.Receive(p.clock(), *e.control)
		p.stepMembers()
	case e.batch != nil:
		p.stepLocks(func() { p.locks.Receive(*e.batch) })
	default:
		p.ring()
	}
}

// oneIn reports true once in n times, and never if n is zero.
func (w *world) oneIn(n int) bool { return n > 0 && w.rand.IntN(n) == 0 }

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(d) + 1))
}

func (w *world) anyNode() *node { return pick(w.rand, w.nodes...) }

// wall is every node's wall clock, in nanoseconds since 1970.
func (w *world) wall() int64 {
	if w.clocksReset {
		return 0
	}
	return 1.8e18 + int64(w.now-w.clocksLag)
}
