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
	Marks algo.Marks // Marks, if not nil, counts the rare branches that are reached.
	Log   io.Writer  // Log, if not nil, receives the history.
	Story string     // Story, if set, skips each seed that has another story. A targeted story is run for every seed.
}

// A Violation says which property a history has broken, and how.
type Violation struct {
	Property string
	Detail   string
}

func (v *Violation) Error() string { return v.Property + ": " + v.Detail }

// A world is the state of one history. Its time is the true time, which no node can read.
type world struct {
	plan
	Options
	rand        *rand.Rand
	now         time.Duration
	events      queue
	sameInstant int           // sameInstant counts the events since time last moved.
	shortest    time.Duration // shortest is the shortest lease that any process has asked for.
	nodes       []*node
	guests      []*node
	grants      map[grant]origin
	guaranteed  map[uint64]time.Duration // guaranteed has, for each session, the latest time until which a host has said that it keeps the names.
	net         network
	storm       storm
	platform    platform
	views       viewChecker
	holds       holdChecker
	once        onceChecker

	renamed int // renamed counts the new names that nodes have been given.

	guestTrouble guestTrouble

	issuedIDs    int           // issuedIDs counts the ids that gateways have issued.
	gatewayLease time.Duration // gatewayLease is what gateways take the lease to be.

	idle        bool          // idle says that the programs start no new calls.
	guestsSafe  bool          // guestsSafe says that nothing is happening that may cost a guest a hold.
	clocksReset bool          // clocksReset makes every wall clock say 1970.
	clocksLag   time.Duration // clocksLag is how far every wall clock is behind.
}

// Run runs the history of a seed. It returns the first violation, or nil.
func Run(seed uint64, options Options) (violation *Violation) {
	r := rand.New(rand.NewPCG(seed, 0))
	p := newPlan(r)
	if i := slices.IndexFunc(targetedStories, func(s story) bool { return s.name == options.Story }); i >= 0 {
		p = planFrom(targetedStories[i:i+1], r)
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
	w.startWorkload()
	if w.hasClients(seed) {
		w.addClients()
	}
	w.story.script(w)
	w.drain(w.living())
	if seed%4 == 0 { // The check takes time, so only some histories have it.
		w.checkHistory()
	}
	return nil
}

func newWorld(p plan, r *rand.Rand, options Options) *world {
	w := &world{plan: p, Options: options, rand: r, shortest: p.lease, views: newViewChecker(), net: newNetwork(p.size)}
	w.holds.byName = map[domainName]*record{}
	for i := range p.size {
		w.nodes = append(w.nodes, w.newNode(i))
	}
	w.addGuests()
	return w
}

// fail ends the history with a violation.
func (w *world) fail(property, format string, args ...any) {
	w.logf(nil, "BROKEN %s", property)
	panic(&Violation{property, fmt.Sprintf("at %v, in %v: ", w.now, w.plan) + fmt.Sprintf(format, args...)})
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

// runUntil lets time pass until done returns true, for at most span. It calls done forty times in a lease, and returns
// its last result.
func (w *world) runUntil(span time.Duration, done func() bool) bool {
	for end := w.now + span; !done(); {
		if w.now >= end {
			return false
		}
		stop := min(end, w.now+w.lease/40)
		for e, ok := w.events.popUntil(stop); ok; e, ok = w.events.popUntil(stop) {
			if w.sameInstant++; e.at > w.now {
				w.sameInstant = 0
			} else if w.sameInstant > 100_000 {
				w.fail("progress", "time stands still")
			}
			w.now = e.at
			w.dispatch(e.event)
		}
		w.now = stop
	}
	return true
}

func (w *world) dispatch(e event) {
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
		p.onTimer()
	}
}

// oneIn returns true with a chance of one in n, and never if n is zero.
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
