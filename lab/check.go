package lab

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/modelcheck"
)

// These are the limits of one check.
var (
	maxStates = 4_000_000
	maxTime   = 2 * time.Minute
)

// A Case describes the system that [Check] explores. By default no node fails, and each message arrives exactly once,
// after any delay. Messages from one node to another arrive in the order in which they were sent.
type Case struct {
	Nodes   int // Nodes is from 2 to 4.
	Entries int // Entries is how often each node may request the critical section, from 1 to 9. It may request less often.

	Reorder bool // Reorder lets any message overtake any other.
	Losses  int  // Losses is how many messages may be lost, up to 9.
	Crashes int  // Crashes is how many nodes may stop for good, between two steps. No other node is told.

	SVG string // SVG, if set, names the file to which a failing run is drawn.
}

// Check tries every interleaving of a case, and returns nil if all are correct. Otherwise the error shows a shortest
// failing run, with a diagram. If there are several kinds of failure, Check reports [ErrExclusion] first, then
// [ErrDeadlock], then [ErrStarvation].
//
// A node starves if messages can circulate for ever while it waits. It also starves if the other nodes enter 100 times
// before it does. Check tests the second kind from every state with at most one message in flight, using one schedule:
// messages arrive promptly, and every node requests again as soon as it leaves, whatever Entries is.
//
// Check gives up with an error after 4 million states or two minutes. It also returns an error if a node panics, is
// found not to be deterministic, or takes 5 s over one step. Check panics if one step allocates 1 GiB, because nothing
// else can stop that step.
func Check(a Algorithm, c Case) error {
	switch {
	case a.start == nil:
		return errUndefined
	case c.Nodes < 2 || c.Nodes > maxCheckedNodes:
		return fmt.Errorf("lab: Case.Nodes is %d: use 2 to %d", c.Nodes, maxCheckedNodes)
	case c.Entries < 1 || c.Entries > 9:
		return fmt.Errorf("lab: Case.Entries is %d: use 1 to 9", c.Entries)
	case c.Losses < 0 || c.Losses > 9:
		return fmt.Errorf("lab: Case.Losses is %d: use 0 to 9", c.Losses)
	case c.Crashes < 0 || c.Crashes >= c.Nodes:
		return fmt.Errorf("lab: Case.Crashes is %d: use 0 to %d, so that a node is left", c.Crashes, c.Nodes-1)
	}
	k := &checker{Case: c, transitions: newTransitionCache(a, c.Nodes), deadline: time.Now().Add(maxTime)}
	f := k.explore()
	if !errors.Is(f.err, errStuck) && !errors.Is(f.err, errNondeterministic) {
		if err := k.transitions.recheck(); err != nil {
			return err
		}
	}
	hasRun := f.path != nil || f.cycle != nil
	if f.err == nil || !hasRun || errors.Is(f.err, modelcheck.ErrTooLarge) {
		return f.err
	}
	return k.report(f)
}

// A checker is the state of one call of Check. The embedded world is the state that the search is working on.
type checker struct {
	Case
	world
	transitions *transitionCache
	deadline    time.Time
	taken       int // taken counts the steps so far.
}

// A finding is a failing run. It consists of a path, and optionally a cycle that then repeats for ever.
type finding struct {
	err         error
	path, cycle []step
}

// explore runs the search, and returns the most serious failure. The finding has no error if there is none.
func (c *checker) explore() finding {
	for node := range c.Nodes {
		c.states[node] = uint32(node)
		if err := c.take(stepOf(boot, 0, node, 0)); err != nil {
			return finding{err: err}
		}
	}
	first := c.world
	var stuck finding
	var overtakeFrom []int // These are the states from which to test for overtaking.
	s := &modelcheck.Search[world, step]{
		State: &c.world, Limit: maxStates, Take: c.takeInTime,
		NeedsProgress: func() bool { return slices.Contains(c.phases[:], waiting) },
		Fair:          func(s step) bool { return s.action() == deliver || s.action() == release },
	}
	s.Steps = func(steps []step) []step {
		if c.inFlight <= 1 && s.NeedsProgress() {
			overtakeFrom = append(overtakeFrom, s.Current())
		}
		if c.inFlight == 0 && stuck.err == nil { // The search continues, to learn whether exclusion holds.
			if err := deadlock(c.phases[:]); err != nil {
				stuck = finding{err: err, path: s.Path(s.Current())}
			}
		}
		return c.steps(steps)
	}

	path, err := s.Run()
	if s.Len() > maxStates {
		err = tooLarge("there are more than %d states", maxStates)
	}
	switch {
	case stuck.err != nil && err == nil:
		stuck.err = fmt.Errorf("%w. Exclusion holds in all %d states", stuck.err, s.Len())
		return stuck
	case stuck.err != nil && errors.Is(err, modelcheck.ErrTooLarge):
		stuck.err = fmt.Errorf("%w. The case is too large to tell whether exclusion holds", stuck.err)
		return stuck
	case err != nil:
		return finding{err: err, path: path}
	}

	revisit := func(path []step) {
		c.world = first
		for _, s := range path {
			_ = c.take(s) // This step has succeeded before.
		}
	}
	if path, cycle := s.FairCycle(); cycle != nil {
		revisit(path)
		return finding{livelock(c.phases[:]), path, cycle}
	}
	for _, at := range overtakeFrom {
		path := s.Path(at)
		revisit(path)
		if f := c.overtake(path); f.err != nil {
			return f
		}
	}
	return finding{}
}

// takeInTime is like take, but fails once the check's deadline has passed.
func (c *checker) takeInTime(s step) error {
	known := len(c.transitions.outcomes)
	err := c.take(s)
	// Reading the clock costs as much as a cached step, so it is read only after a new step or every 1,024 steps.
	if c.taken++; err == nil && (c.taken%1024 == 0 || len(c.transitions.outcomes) > known) && time.Now().After(c.deadline) {
		return tooLarge("the search has not ended in %v", maxTime)
	}
	return err
}

// report replays a finding on fresh nodes, and returns its error with a transcript of the run.
func (c *checker) report(f finding) error {
	r := Start(c.transitions.algorithm, c.Nodes)
	steps := slices.Concat(f.path, f.cycle)
	_, faulty := errors.AsType[fault](f.err)
	for i, s := range steps {
		if i == len(f.path) {
			r.cycleStart = len(r.events)
		}
		at := -1
		if s.action() == deliver || s.action() == lose {
			sent := c.transitions.messages[s.message()].fingerprint
			at = slices.IndexFunc(r.network, func(l *envelope) bool { return l.from == s.from() && l.to == s.node() && l.fingerprint == sent })
			if at < 0 {
				return nondeterministic(s.from())
			}
		}
		if r.err != nil || !r.allows(s.action(), s.node()) {
			return nondeterministic(s.node())
		}
		if faulty && i == len(steps)-1 {
			r.record(s.action(), s.node(), at) // Running the node's code would only fail again.
		} else {
			r.step(s.action(), s.node(), at)
		}
	}
	err := fmt.Errorf("%w\n\n%s", f.err, r.transcript())
	if c.SVG != "" {
		err = errors.Join(err, os.WriteFile(c.SVG, r.SVG(), 0o644))
	}
	return err
}

// exclusion returns an error if two nodes are in the critical section.
func exclusion(phases []phase) error {
	first := slices.Index(phases, inside)
	if first < 0 || !slices.Contains(phases[first+1:], inside) {
		return nil
	}
	return fmt.Errorf("%w: %s in the critical section at once", ErrExclusion, nodesIn(phases, inside))
}

// deadlock returns an error if a node waits and none is inside. Call it only when no message is in flight.
func deadlock(phases []phase) error {
	if !slices.Contains(phases, waiting) || slices.Contains(phases, inside) {
		return nil
	}
	return fmt.Errorf("%w: %s waiting, with nobody inside and no message in flight", ErrDeadlock, nodesIn(phases, waiting))
}

func livelock(phases []phase) error {
	return fmt.Errorf("%w: %s waiting while messages go round and round", ErrStarvation, nodesIn(phases, waiting))
}
