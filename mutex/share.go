package mutex

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/core/shares"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
)

// Share spreads parts 0 to count-1 over the nodes that call it, and runs f for each of this node's parts, on a
// goroutine of its own. Count is from 1 to 16,000. Part 7 is the lock name+"/7", so it never has two owners, and
// [Node.WatchLeader] finds it.
//
// The callers' shares differ by one part at most. A caller that joins takes only its share, and only the parts of
// one that goes are handed out again. When nodes call Share for several names, the parts that do not divide evenly
// move to the nodes that have the fewest in all. Two calls on one node are two callers.
//
// The function should run until its context ends, which it does when the part is to move or its hold is lost. What f
// then returns is ignored. The part moves once f has returned or the hold has ended. So [Hold.ExpireAfter] makes a
// watchdog: the part of a function that hangs goes to another caller within a lease of the hold's end.
//
// If f returns any sooner, with an error or with nil, its part has failed. The failure is logged and counted in
// [Stats.PartFailures], and the other parts go on. The other callers try the part in turn, and one at which it works
// runs it on top of its share for a minute, after which it goes back. A caller backs off from a part that keeps
// failing, for up to 30 seconds.
//
// Share returns when ctx ends, the node closes, or f fails with [ErrResign]. It first ends the other calls of f and
// waits for them. Its error matches ctx.Err() or [ErrClosed], or is the one that f returned. A caller that is cut off
// gets a share again when it is back.
//
// Callers may disagree on count, as they do in a rollout. Each part then goes to a caller whose count includes it:
// with counts of 4 and 6, parts 0 to 3 are spread over both, and the second has 4 and 5 as well.
//
// Callers find each other through the lock name+"/sharers", so use that name for nothing else. There may be 400 of them.
func (n *Node) Share(ctx context.Context, name string, count int, f func(ctx context.Context, part int, hold *Hold) error) error {
	switch err := checkName(name); {
	case err != nil:
		return err
	case len(name+rollSuffix) > wire.MaxLockName:
		return lockError(name, fmt.Errorf("the name has %d bytes: shorten it to %d for Share", len(name), wire.MaxLockName-len(rollSuffix)))
	case count < 1 || count > shares.MaxParts:
		return lockError(name, fmt.Errorf("the count is %d: give one from 1 to %d", count, shares.MaxParts))
	case f == nil:
		return lockError(name, errNoFunction)
	}
	if _, err := noteOf(ctx); err != nil {
		return lockError(name, err)
	}
	s := &sharer{
		node: n, name: name, f: f, wake: background.NewSignal(), fatal: make(chan error, 1), mu: &n.d.Sharing.Mutex,
		caller: shares.New(shares.Config{Name: name, Node: n.d.Sharing.Node, Count: count, Loads: &n.d.Sharing.Loads}),
		tries:  map[int]*try{},
	}
	defer s.running.Wait()
	for {
		err := s.serve(ctx)
		switch stop := n.stopped(ctx); {
		case errors.Is(err, ErrResign):
			return err
		case stop != nil && !errors.Is(err, stop):
			return lockError(name, stop)
		case err != nil:
			return err
		}
	}
}

// A sharer is a call of Share. It does what its shares.Caller decides.
type sharer struct {
	node *Node
	name string
	f    func(context.Context, int, *Hold) error

	running sync.WaitGroup  // The goroutines of the tries.
	wake    background.Signal // It is rung when the caller has had an input from a try.
	fatal   chan error      // It keeps the first error of a try that ends the call.

	mu     *sync.Mutex // It guards the fields below.
	caller *shares.Caller
	tries  map[int]*try // By part.
}

// A try is a wait for the lock of a part, and then one call of the function.
type try struct{ cancel context.CancelFunc }

// serve takes part until the call is to end, or until its place on the roll is lost, for which it returns nil. It
// cancels the tries, and does not wait for them.
func (s *sharer) serve(ctx context.Context) error {
	roll := openRoll(ctx, s.node, s.name)
	defer roll.close()
	defer s.decide(func() { s.stop(s.caller.Leave()) })
	alarm := time.NewTimer(wire.Never)
	defer alarm.Stop()

	for joined := false; ; {
		select {
		case report := <-roll.news:
			switch notes := notesIn(report); {
			case report.Cut && !joined:
				return lockError(s.name, errors.New("the share has too many callers: keep to 400"))
			case report.Cut: // Some callers are missing from it, so the last roll stands.
			case joined:
				s.decide(func() { s.caller.Roll(notes, s.node.d.Now()) })
			default:
				// A node that has only just lost its view has no lease to tell.
				lease := max(s.node.Status().Lease, wire.MinLease)
				s.decide(func() { s.caller.Join(rand.Uint64(), lease, notes, s.node.d.Now()) })
				joined = true
			}
		case <-s.wake:
		case <-alarm.C:
		case err := <-roll.ended:
			return err
		case err := <-s.fatal:
			return err
		}
		s.decide(func() {
			now := s.node.d.Now()
			out := s.caller.Step(now)
			if out.Notes != nil {
				roll.own.put(out.Notes)
			}
			s.stop(out.Stop)
			for _, part := range out.Start {
				s.start(ctx, part)
			}
			alarm.Reset(s.caller.Deadline() - now)
		})
	}
}

// decide calls f, which may use the caller and the tries.
func (s *sharer) decide(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *sharer) stop(parts []int) {
	for _, part := range parts {
		s.tries[part].cancel()
	}
}

func (s *sharer) start(ctx context.Context, part int) {
	ctx, cancel := context.WithCancel(ctx)
	t := &try{cancel}
	s.tries[part] = t
	s.running.Go(func() {
		defer s.report(part, t, func(now wire.Time) {
			cancel()
			delete(s.tries, part)
			s.caller.Ended(part, now)
		})
		granted := false
		err := s.node.Do(ctx, fmt.Sprintf("%s/%d", s.name, part), func(work context.Context, h *Hold) error {
			granted = true
			defer context.AfterFunc(h.Context(), func() {
				s.report(part, t, func(now wire.Time) { s.caller.Lost(part, now) })
			})()
			s.call(ctx, work, part, h)
			return nil
		})
		if !granted && ctx.Err() == nil {
			s.fail(err)
		}
	})
}

// report gives the caller an input about a try, unless that try has ended.
func (s *sharer) report(part int, t *try, input func(now wire.Time)) {
	s.decide(func() {
		if s.tries[part] == t {
			input(s.node.d.Now())
		}
	})
	s.wake.Notify()
}

// call runs the function with the context work, and deals with its result. The context of the try is ctx.
func (s *sharer) call(ctx, work context.Context, part int, h *Hold) {
	if work.Err() != nil {
		return
	}
	err := errors.New("the function ended its goroutine")
	defer func() {
		switch {
		case s.node.stopped(ctx) != nil, errors.Is(h.Err(), ErrLost):
		case errors.Is(err, ErrResign):
			s.fail(err)
		default:
			s.node.d.Sharing.Failures.Add(1)
			s.node.d.Log.Warn("a part of a share failed, and will be tried again",
				zap.String("share", s.name), zap.Int("part", part), zap.Error(err))
		}
	}()
	if err = s.f(work, part, h); err == nil {
		err = errors.New("the function returned nil before its context ended: have it run until then, or return ErrResign")
	}
}

// fail ends the call of Share with err, unless another error has come first.
func (s *sharer) fail(err error) {
	select {
	case s.fatal <- err:
	default:
	}
}
