package shares

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

const lease = 2 * time.Second

// A world runs callers on a simulated clock. Notes reach the registry, and the registry reaches each caller, after random delays.
type world struct {
	*testing.T
	random *rand.Rand
	delay  time.Duration // delay is the longest that a message takes.
	now    wire.Time
	timers timers.Queue

	waits, peakWaits int
}

// eachSeed runs a test in several worlds.
func eachSeed(t *testing.T, seeds uint64, test func(w *world)) {
	for seed := range seeds {
		func() {
			defer func() {
				if t.Failed() {
					t.Logf("the seed is %d", seed)
				}
			}()
			test(&world{T: t, random: rand.New(rand.NewPCG(seed, 0)), delay: 5 * time.Millisecond})
		}()
	}
}

func (w *world) after(d time.Duration, f func()) { w.timers.Start(w.now+d, f) }

func (w *world) soon(f func()) { w.after(1+time.Duration(w.random.Int64N(int64(w.delay))), f) }

// run lets time pass, and calls each check whenever something has happened.
func (w *world) run(d time.Duration, checks ...func()) {
	end := w.now + d
	for w.timers.Next() <= end {
		w.now = w.timers.Next()
		w.timers.Fire(w.now)
		for _, check := range checks {
			check()
		}
	}
	w.now = end
}

type simNode struct {
	id    uint64
	loads Loads
}

func (w *world) node() *simNode { return &simNode{id: w.random.Uint64()} }

// A simShare is the registry and the locks of one name.
type simShare struct {
	w       *world
	name    string
	callers []*simCaller
	queues  map[int][]*simAttempt // queues has the attempts for each part. The first holds the lock.
	starts  map[int]int           // starts counts the calls of the function for each part.
	records int                   // records counts the records that have been published.
	running int                   // running counts the functions that run under a hold, on callers that are alive.

	// fails says whether a function returns as soon as it is called.
	fails func(c *simCaller, part int) bool
}

func (w *world) share() *simShare {
	return &simShare{
		w: w, name: fmt.Sprint(w.random.Uint64()), queues: map[int][]*simAttempt{}, starts: map[int]int{},
		fails: func(*simCaller, int) bool { return false },
	}
}

type simCaller struct {
	*Caller
	share    *simShare
	linger   time.Duration // linger is how long the caller's functions take to stop.
	attempts map[int]*simAttempt
	alarm    *timers.Timer

	listed, unlisted []string // The listed notes are in the registry, and the unlisted ones are on their way there.
	joined, gone     bool
	reading          bool // reading says that a copy of the registry is on its way to the caller.
	behind           bool // behind says that the registry has changed since the last copy was made.
}

type simAttempt struct {
	caller        *simCaller
	part          int
	running, hung bool
}

// join adds a caller on a node of its own.
func (s *simShare) join(count int) *simCaller { return s.joinOn(s.w.node(), count) }

func (s *simShare) joinOn(n *simNode, count int) *simCaller {
	c := &simCaller{Caller: New(Config{Name: s.name, Node: n.id, Count: count, Loads: &n.loads}), share: s, attempts: map[int]*simAttempt{}}
	s.callers = append(s.callers, c)
	c.read()
	return c
}

// joinInTurn adds callers one after another, and forgets the starts that this has caused.
func (s *simShare) joinInTurn(callers, count int) {
	for range callers {
		s.join(count)
		s.w.run(time.Second)
	}
	clear(s.starts)
}

func (s *simShare) changed() {
	for _, c := range s.callers {
		c.read()
	}
}

// read sends the caller a copy of the registry. As with a watch, only one is on its way at a time.
func (c *simCaller) read() {
	if c.behind = c.reading; c.reading {
		return
	}
	c.reading = true
	var notes []string
	for _, other := range c.share.callers {
		notes = append(notes, other.listed...)
	}
	w := c.share.w
	w.soon(func() {
		switch c.reading = false; {
		case c.gone:
			return
		case c.joined:
			c.Observe(notes, w.now)
		default:
			c.joined = true
			c.Join(w.random.Uint64(), lease, notes, w.now)
		}
		if c.behind {
			c.read()
		}
		c.step()
	})
}

func (c *simCaller) step() {
	s, w := c.share, c.share.w
	if c.gone {
		return
	}
	out := c.Step(w.now)
	if out.Notes != nil {
		c.publish(out.Notes)
	}
	for _, part := range out.Stop {
		c.attempts[part].stop()
	}
	for _, part := range out.Start {
		if c.attempts[part] != nil {
			w.Fatalf("part %d has two attempts at one caller", part)
		}
		t := &simAttempt{caller: c, part: part}
		c.attempts[part], s.queues[part] = t, append(s.queues[part], t)
		w.waits++
		w.peakWaits = max(w.peakWaits, w.waits)
		s.grant(part)
	}
	w.timers.Stop(c.alarm)
	if at := c.Deadline(); at != wire.Never {
		c.alarm = w.timers.Start(max(at, w.now), c.step)
	}
}

func (c *simCaller) publish(notes []string) {
	if c.unlisted == nil {
		c.share.w.soon(func() {
			if !c.gone {
				c.listed, c.unlisted = c.unlisted, nil
				c.share.records++
				c.share.changed()
			}
		})
	}
	c.unlisted = notes
}

// grant calls the function of the attempt that is first in a part's queue, unless that has been done.
func (s *simShare) grant(part int) {
	if len(s.queues[part]) == 0 {
		return
	}
	t := s.queues[part][0]
	if t.running || t.caller.gone {
		return
	}
	t.running = true
	s.w.waits--
	s.running++
	s.starts[part]++
	if s.fails(t.caller, part) {
		s.w.after(0, t.end)
	}
}

func (t *simAttempt) stop() {
	switch w := t.caller.share.w; {
	case t.hung:
	case t.running:
		w.after(t.caller.linger, t.end)
	default:
		w.after(0, t.end)
	}
}

// unlock takes the attempt out of its part's queue.
func (t *simAttempt) unlock() {
	s := t.caller.share
	i := slices.Index(s.queues[t.part], t)
	if i < 0 {
		return
	}
	s.queues[t.part] = slices.Delete(s.queues[t.part], i, i+1)
	if !t.running {
		s.w.waits--
	} else if !t.caller.gone {
		s.running--
	}
	s.grant(t.part)
}

func (t *simAttempt) end() {
	c := t.caller
	if c.attempts[t.part] != t {
		return
	}
	t.unlock()
	delete(c.attempts, t.part)
	c.Ended(t.part, c.share.w.now)
	c.share.w.after(0, c.step)
}

// hang ends the hold of a function that does not return until the test calls end.
func (t *simAttempt) hang() {
	t.hung = true
	t.unlock()
	t.caller.Lost(t.part, t.caller.share.w.now)
	t.caller.step()
}

// die stops a caller. Its notes and its holds stay for the given time.
func (c *simCaller) die(stay time.Duration) {
	s := c.share
	s.running -= c.load()
	c.gone = true
	c.Leave()
	s.w.after(stay, func() {
		for _, part := range slices.Sorted(maps.Keys(c.attempts)) {
			c.attempts[part].unlock()
		}
		s.callers = slices.DeleteFunc(s.callers, func(other *simCaller) bool { return other == c })
		s.changed()
	})
}

// load returns how many parts the caller runs.
func (c *simCaller) load() (parts int) {
	for _, t := range c.attempts {
		if t.running && !t.hung {
			parts++
		}
	}
	return parts
}

// runner returns the caller that runs a part, or nil.
func (s *simShare) runner(part int) *simCaller {
	if q := s.queues[part]; len(q) > 0 && q[0].running {
		return q[0].caller
	}
	return nil
}

func (s *simShare) loads() (loads []int) {
	for _, c := range s.callers {
		loads = append(loads, c.load())
	}
	return loads
}

// started returns how many functions have been called since it was last asked.
func (s *simShare) started() (calls int) {
	for _, n := range s.starts {
		calls += n
	}
	clear(s.starts)
	return calls
}

// requireEven checks that every part runs, that the loads differ by one at most, and that nothing waits.
func (s *simShare) requireEven(count int) {
	s.w.Helper()
	loads := s.loads()
	require.Equal(s.w, count, s.running, "some parts do not run: %v", loads)
	require.LessOrEqual(s.w, slices.Max(loads)-slices.Min(loads), 1, "the loads are uneven: %v", loads)
	require.Zero(s.w, s.w.waits, "some attempts wait for ever")
}
