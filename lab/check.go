package lab

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/search"
)

// The limits of one check.
var (
	maxWorlds = 4_000_000
	maxTime   = 2 * time.Minute
)

// A Case says what [Check] lets happen. By default no node fails, and each message arrives once, after any
// delay, and after those that its sender sent earlier to the same node.
type Case struct {
	Nodes   int // From 2 to 4.
	Entries int // How often each node may ask for the critical section, from 1 to 9. It need not ask at all.

	Reorder bool // A message may overtake any other.
	Losses  int  // How many messages may be lost, up to 9.
	Crashes int  // How many nodes may stop for good, between two steps. Nobody is told.

	SVG string // If set, the file to which a run that fails is drawn.
}

// Check tries every interleaving of a case, and returns nil if none goes wrong. Otherwise the error tells a
// shortest run that does, with a diagram. It is [ErrExclusion] if any run breaks that, or else [ErrDeadlock],
// or else [ErrStarvation].
//
// A node starves if messages can go round for ever while it waits. It also does if the others enter 100 times
// before it. That is tried from every state with at most one message in flight, in one way: all ask again as
// soon as they leave, whatever Entries is, and messages arrive promptly.
//
// Check gives up with an error after 4 million states or two minutes, and if a node panics, is seen not to be
// deterministic, or takes 5 s over one step. It panics if one step takes 1 GiB, since nothing else stops that.
func Check(a Algorithm, c Case) error {
	switch {
	case a.start == nil:
		return errUndefined
	case c.Nodes < 2 || c.Nodes > maxChecked:
		return fmt.Errorf("lab: Case.Nodes is %d: use 2 to %d", c.Nodes, maxChecked)
	case c.Entries < 1 || c.Entries > 9:
		return fmt.Errorf("lab: Case.Entries is %d: use 1 to 9", c.Entries)
	case c.Losses < 0 || c.Losses > 9:
		return fmt.Errorf("lab: Case.Losses is %d: use 0 to 9", c.Losses)
	case c.Crashes < 0 || c.Crashes >= c.Nodes:
		return fmt.Errorf("lab: Case.Crashes is %d: use 0 to %d, so that a node is left", c.Crashes, c.Nodes-1)
	}
	k := &checker{Case: c, machines: newMachines(a, c.Nodes), deadline: time.Now().Add(maxTime)}
	f := k.judge()
	if !errors.Is(f.err, errStuck) && !errors.Is(f.err, errUnsteady) {
		if err := k.machines.recheck(); err != nil {
			return err
		}
	}
	if f.err == nil || f.path == nil && f.cycle == nil || errors.Is(f.err, search.ErrTooLarge) {
		return f.err
	}
	return k.tell(f)
}

// A checker is one call of Check. Its world is the one that is being worked on.
type checker struct {
	Case
	world
	machines *machines
	deadline time.Time
	taken    int
}

// A finding is a run that goes wrong: a path, and perhaps steps that follow it again and again.
type finding struct {
	err         error
	path, cycle []step
}

func (c *checker) judge() finding {
	for node := range c.Nodes {
		c.states[node] = uint32(node)
		if err := c.take(stepOf(boot, 0, node, 0)); err != nil {
			return finding{err: err}
		}
	}
	first := c.world
	var stuck finding
	var calm []int // The worlds from which to try overtaking.
	s := &search.Search[world, step]{
		State: &c.world, Limit: maxWorlds, Take: c.takeInTime,
		NeedsProgress: func() bool { return slices.Contains(c.phases[:], waiting) },
		Fair:          func(s step) bool { return s.action() == deliver || s.action() == release },
	}
	s.Steps = func(steps []step) []step {
		if c.letters <= 1 && s.NeedsProgress() {
			calm = append(calm, s.Current())
		}
		if c.letters == 0 && stuck.err == nil { // The search goes on, since it is worth knowing if exclusion holds.
			if err := deadlock(c.phases[:]); err != nil {
				stuck = finding{err: err, path: s.Path(s.Current())}
			}
		}
		return c.steps(steps)
	}

	path, err := s.Run()
	if s.Len() > maxWorlds {
		err = tooLarge("there are more than %d states", maxWorlds)
	}
	switch {
	case stuck.err != nil && err == nil:
		stuck.err = fmt.Errorf("%w. Exclusion holds in all %d states", stuck.err, s.Len())
		return stuck
	case stuck.err != nil && errors.Is(err, search.ErrTooLarge):
		stuck.err = fmt.Errorf("%w. The case is too large to tell whether exclusion holds", stuck.err)
		return stuck
	case err != nil:
		return finding{err: err, path: path}
	}

	revisit := func(path []step) {
		c.world = first
		for _, s := range path {
			_ = c.take(s) // It has been taken before.
		}
	}
	if path, cycle := s.FairCycle(); cycle != nil {
		revisit(path)
		return finding{circling(c.phases[:]), path, cycle}
	}
	for _, at := range calm {
		path := s.Path(at)
		revisit(path)
		if f := c.overtake(path); f.err != nil {
			return f
		}
	}
	return finding{}
}

func (c *checker) takeInTime(s step) error {
	known := len(c.machines.outcomes)
	err := c.take(s)
	// To read the clock takes as long as a step whose outcome is known.
	if c.taken++; err == nil && (c.taken%1024 == 0 || len(c.machines.outcomes) > known) && time.Now().After(c.deadline) {
		return tooLarge("the search has not ended in %v", maxTime)
	}
	return err
}

// tell plays a finding on fresh nodes, and returns its error with the story.
func (c *checker) tell(f finding) error {
	r := Start(c.machines.algorithm, c.Nodes)
	steps := slices.Concat(f.path, f.cycle)
	_, faulty := errors.AsType[fault](f.err)
	for i, s := range steps {
		if i == len(f.path) {
			r.again = len(r.events)
		}
		at := -1
		if s.action() == deliver || s.action() == lose {
			sent := c.machines.messages[s.message()].print
			at = slices.IndexFunc(r.mail, func(l *letter) bool { return l.from == s.from() && l.to == s.node() && l.print == sent })
			if at < 0 {
				return unsteady(s.from())
			}
		}
		if r.err != nil || !r.allows(s.action(), s.node()) {
			return unsteady(s.node())
		}
		if faulty && i == len(steps)-1 {
			r.record(s.action(), s.node(), at) // It would only fail again.
		} else {
			r.step(s.action(), s.node(), at)
		}
	}
	err := fmt.Errorf("%w\n\n%s", f.err, r.story())
	if c.SVG != "" {
		err = errors.Join(err, os.WriteFile(c.SVG, r.SVG(), 0o644))
	}
	return err
}

func exclusion(phases []phase) error {
	first := slices.Index(phases, inside)
	if first < 0 || !slices.Contains(phases[first+1:], inside) {
		return nil
	}
	return fmt.Errorf("%w: %s in the critical section at once", ErrExclusion, those(phases, inside))
}

// deadlock judges a moment at which no message is in flight.
func deadlock(phases []phase) error {
	if !slices.Contains(phases, waiting) || slices.Contains(phases, inside) {
		return nil
	}
	return fmt.Errorf("%w: %s waiting, with nobody inside and no message in flight", ErrDeadlock, those(phases, waiting))
}

func circling(phases []phase) error {
	return fmt.Errorf("%w: %s waiting while messages go round and round", ErrStarvation, those(phases, waiting))
}
