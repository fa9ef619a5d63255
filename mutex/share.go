package mutex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	maxParts   = 16_000 // A guest may hold and wait for a little more.
	rollSuffix = "/sharers"
	rollNote   = "%d parts, caller %x"
)

// Share spreads parts 0 to count-1 evenly, within one, over the nodes that call it, and runs f for each of this
// node's parts as Lead does, on a goroutine of its own. Count is from 1 to 16,000. Two calls on one node are two callers.
//
// Part 7 is the lock name+"/7", so it never has two owners, and [Node.WatchLeader] finds it. When a part is to move,
// or its hold is lost, the context of f ends, and what f then returns is ignored. The part moves once f has returned or
// the hold is lost. A caller that joins takes only its share, and only the parts of one that goes are handed out again.
// Go by that context and not by [Hold.Wanted], since a caller that is short of parts waits for all of them.
//
// If f returns while the part is still its own, the node resigns: Share ends the other calls of f, waits for
// them, and returns the error of the first. When ctx ends or the node closes it does the same, and returns an error that
// matches ctx.Err() or [ErrClosed]. A caller that is cut off or evicted joins again once every f has returned.
//
// Callers may disagree on count, as they do in a rollout. Each part then goes to a caller whose count includes it:
// with counts of 4 and 6, parts 0 to 3 are spread over both, and the second has 4 and 5 as well.
//
// Callers find each other by reading the lock name+"/sharers". Up to 1,000 may do so through one member. Members of
// the first release can be in the cluster, but cannot call Share.
func (n *Node) Share(ctx context.Context, name string, count int, f func(ctx context.Context, part int, hold *Hold) error) error {
	switch err := checkName(name); {
	case err != nil:
		return err
	case len(name+rollSuffix) > wire.MaxLockName:
		return lockError(name, fmt.Errorf("the name has %d bytes: shorten it to %d for Share", len(name), wire.MaxLockName-len(rollSuffix)))
	case count < 1 || count > maxParts:
		return lockError(name, fmt.Errorf("the count is %d: give one from 1 to %d", count, maxParts))
	case f == nil:
		return lockError(name, errNoFunction)
	}
	if _, err := noteOf(ctx); err != nil {
		return lockError(name, err)
	}
	for {
		s := &sharer{node: n, name: name, f: f, note: fmt.Sprintf(rollNote, count, rand.Uint64()), parts: make([]part, count)}
		err := s.serve(ctx)
		switch stop := n.stopped(ctx); {
		case s.resigned:
			return s.result
		case stop != nil && !errors.Is(err, stop):
			return lockError(name, stop)
		case err != nil:
			return err
		}
	}
}

// A sharer is a call of Share, for as long as it stays on the roll of callers. One goroutine owns it.
type sharer struct {
	node       *Node
	name, note string
	f          func(context.Context, int, *Hold) error

	parts  []part
	bands  []band
	events chan func() // From the goroutines of the parts,
	busy   int         // of which there are so many.

	resigned bool
	result   error
}

type part struct {
	stage  stage
	cancel context.CancelFunc
	admit  chan struct{} // Closed to let f run.
}

type stage uint8

const (
	unsought stage = iota
	sought
	offered // It is held, but f has not been called.
	owned
	leaving // Its goroutine has been told to end.
)

// A band is a run of parts that the same callers can take, and how many of them are this caller's due.
type band struct{ from, to, quota int }

// serve takes part until ctx ends, f resigns or the place on the roll is lost. It returns once every f has.
func (s *sharer) serve(ctx context.Context) error {
	roll, err := s.node.RLock(WithNote(ctx, s.note), s.name+rollSuffix)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	w := s.node.d.Watch(s.name + rollSuffix)
	s.events = make(chan func(), len(s.parts))
	for enrolled := roll.Context(); !s.resigned && err == nil && ctx.Err() == nil && enrolled.Err() == nil; {
		s.balance(ctx)
		select {
		case event := <-s.events:
			event()
			for range len(s.events) {
				(<-s.events)()
			}
		case <-w.News:
			report, _ := w.Latest()
			err = s.readRoll(report)
		case <-enrolled.Done():
		case <-ctx.Done():
		}
	}
	cancel()
	w.Stop()
	_ = roll.Unlock() // It guards nothing, so its loss is no error.
	for s.busy > 0 {
		(<-s.events)()
	}
	return err
}

// readRoll works out this caller's due. A roll that may lack somebody changes nothing.
func (s *sharer) readRoll(report *locks.Report) error {
	if report.Denial != "" {
		return lockError(s.name, errors.New(report.Denial))
	}
	callers := slices.SortedFunc(slices.Values(report.Entries), func(a, b locks.Entry) int {
		return cmp.Or(cmp.Compare(a.Fence, b.Fence), cmp.Compare(a.Note, b.Note))
	})
	counts, self := []int{}, -1
	for _, c := range callers {
		var count int
		if _, err := fmt.Sscanf(c.Note, rollNote, &count, new(uint64)); err == nil {
			if counts = append(counts, count); c.Note == s.note {
				self = len(counts) - 1
			}
		}
	}
	if self >= 0 && len(report.Silent) == 0 {
		s.bands = bandsOf(counts, self)
	}
	return nil
}

// bandsOf returns the bands of one caller, given the counts of all, oldest first. The oldest get what is left over,
// so no quota rises when a caller joins, or falls when one goes.
func bandsOf(counts []int, self int) (bands []band) {
	from := 0
	for _, to := range slices.Compact(slices.Sorted(slices.Values(counts))) {
		if to <= from || to > counts[self] {
			continue
		}
		var callers, older int
		for i, count := range counts {
			if count >= to {
				if callers++; i < self {
					older++
				}
			}
		}
		bands = append(bands, band{from, to, (to - from + callers - 1 - older) / callers})
		from = to
	}
	return bands
}

// balance gives up what is above each quota. Below it, it waits for every other part, and keeps the first that come.
func (s *sharer) balance(ctx context.Context) {
	for _, b := range s.bands {
		short := b.quota
		for _, keep := range []stage{owned, offered} {
			for i := b.from; i < b.to; i++ {
				switch p := &s.parts[i]; {
				case p.stage != keep:
				case short == 0:
					p.leave()
				default:
					if short--; keep == offered {
						p.stage = owned
						close(p.admit)
					}
				}
			}
		}
		for i := b.from; i < b.to; i++ {
			if p := &s.parts[i]; p.stage == unsought && short > 0 {
				s.seek(ctx, i)
			} else if p.stage == sought && short == 0 {
				p.leave()
			}
		}
	}
}

func (p *part) leave() {
	p.stage = leaving
	p.cancel()
}

// seek starts the goroutine of a part: it waits for the lock, then for leave to keep it, and then calls f.
func (s *sharer) seek(ctx context.Context, i int) {
	ctx, cancel := context.WithCancel(ctx)
	p, admit := &s.parts[i], make(chan struct{})
	*p = part{sought, cancel, admit}
	s.busy++
	go func() {
		var lost bool
		err := errors.New("the function ended its goroutine")
		defer func() {
			resigns := !lost && s.node.stopped(ctx) == nil
			s.events <- func() {
				cancel()
				if p.stage, s.busy = unsought, s.busy-1; resigns && !s.resigned {
					s.resigned, s.result = true, err
				}
			}
		}()
		lost, err = s.node.do(ctx, fmt.Sprintf("%s/%d", s.name, i), func(ctx context.Context, h *Hold) error {
			s.events <- func() {
				if p.stage == sought {
					p.stage = offered
				}
			}
			select {
			case <-admit:
			case <-ctx.Done():
			}
			if ctx.Err() != nil {
				return nil
			}
			return s.f(ctx, i, h)
		})
	}()
}
