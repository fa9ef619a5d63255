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

// Share spreads parts 0 to count-1 over the nodes that call it. It runs f for each part that this call gets, on a
// goroutine of its own. Count is from 1 to 16,000. Part 7 is the lock name+"/7", so a part never has two holders, and
// [Node.WatchLeader] finds the one that it has.
//
// Each call of Share is a caller, even if two are on one node. The callers get the same number of parts, give or take
// one. When a caller joins, only the parts that it takes move. When a caller leaves, only its parts move. If nodes call
// Share for several names, the parts that do not divide evenly go to the nodes that have the fewest parts in all.
//
// The function should run until its context ends. The context ends when the part is to move, or when its hold is lost.
// Share ignores what f returns after that. The part moves once f has returned or the hold has ended.
//
// If f returns before its context ends, with an error or with nil, its part has failed. Share logs the failure and
// counts it in [Stats.PartFailures]. The other parts keep running. The other callers try the failed part in turn. One
// at which it works runs it for a minute, and then the first caller tries it again. A caller backs off from a part
// that keeps failing, for up to 30 seconds.
//
// To guard against a function that hangs, call [Hold.ExpireAfter] in it. When that ends the hold, the part moves to
// another caller within a lease. A caller never runs f twice at once for one part. So a part that hangs at every
// caller has no holder until one of those calls returns.
//
// Share returns when ctx ends, when the node closes, or when f fails with [ErrResign]. It first cancels all calls of f
// and waits for them. Its error matches ctx.Err() or [ErrClosed], or is the error that f returned. Share does not
// return when its node is cut off. The caller gets parts again when the node is back.
//
// Callers may disagree on count, as they do in a rollout. Each part then goes to a caller whose count includes it.
// With counts of 4 and 6, parts 0 to 3 are spread over both callers, and the second also has parts 4 and 5.
//
// A name may have up to 400 callers. They find each other through the lock name+"/sharers", so use that lock for
// nothing else.
func (n *Node) Share(ctx context.Context, name string, count int, f func(ctx context.Context, part int, hold *Hold) error) error {
	switch err := checkName(name); {
	case err != nil:
		return err
	case len(name+registrySuffix) > wire.MaxLockName:
		return lockError(name, fmt.Errorf("the name has %d bytes: shorten it to %d for Share", len(name), wire.MaxLockName-len(registrySuffix)))
	case count < 1 || count > shares.MaxParts:
		return lockError(name, fmt.Errorf("the count is %d: give one from 1 to %d", count, shares.MaxParts))
	case f == nil:
		return lockError(name, errNoFunction)
	}
	if _, err := noteOf(ctx); err != nil {
		return lockError(name, err)
	}
	ctx = withoutMaxWait(ctx)
	s := &shareCall{
		node: n, name: name, f: f, wake: background.NewSignal(), fatal: make(chan error, 1), mu: &n.d.Sharing.Mutex,
		caller:   shares.New(shares.Config{Name: name, Node: n.d.Sharing.Node, Count: count, Loads: &n.d.Sharing.Loads}),
		attempts: map[int]*partAttempt{},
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

// A shareCall is one call of Share. It carries out what its shares.Caller decides.
type shareCall struct {
	node *Node
	name string
	f    func(context.Context, int, *Hold) error

	running sync.WaitGroup    // running counts the goroutines of the attempts.
	wake    background.Signal // wake tells serve that an attempt has ended or lost its hold.
	fatal   chan error        // fatal keeps the first error that is to end the call of Share.

	mu       *sync.Mutex // mu guards caller and attempts. All calls of Share on a node use the same mutex.
	caller   *shares.Caller
	attempts map[int]*partAttempt // attempts maps each part to the attempt that is in progress for it.
}

// A partAttempt is a wait for the lock of a part, and then one call of the function.
type partAttempt struct{ cancel context.CancelFunc }

// serve joins the registry and runs this caller's parts. It returns nil if the caller's record is lost, and an error if
// the call of Share is to end. Before it returns it cancels all attempts, but it does not wait for them.
func (s *shareCall) serve(ctx context.Context) error {
	registry := openRegistry(ctx, s.node, s.name)
	defer registry.close()
	defer s.locked(func() { s.stop(s.caller.Leave()) })
	alarm := time.NewTimer(wire.Never)
	defer alarm.Stop()

	for joined := false; ; {
		select {
		case report := <-registry.reports:
			switch notes := notesIn(report); {
			case report.Cut && !joined:
				return lockError(s.name, errors.New("the share has too many callers: keep to 400"))
			case report.Cut: // The report lacks some callers, so the last complete report stays in force.
			case joined:
				s.locked(func() { s.caller.Observe(notes, s.node.d.Now()) })
			default:
				// Status reports a lease of zero if the node has lost its view since the report.
				lease := max(s.node.Status().Lease, wire.MinLease)
				s.locked(func() { s.caller.Join(rand.Uint64(), lease, notes, s.node.d.Now()) })
				joined = true
			}
		case <-s.wake:
		case <-alarm.C:
		case err := <-registry.ended:
			return err
		case err := <-s.fatal:
			return err
		}
		s.locked(func() {
			now := s.node.d.Now()
			out := s.caller.Step(now)
			if out.Notes != nil {
				registry.own.put(out.Notes)
			}
			s.stop(out.Stop)
			for _, part := range out.Start {
				s.start(ctx, part)
			}
			alarm.Reset(s.caller.Deadline() - now)
		})
	}
}

// locked calls f with the mutex held.
func (s *shareCall) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// stop cancels the attempts for the given parts. The mutex must be held.
func (s *shareCall) stop(parts []int) {
	for _, part := range parts {
		s.attempts[part].cancel()
	}
}

// start begins an attempt for a part. The mutex must be held.
func (s *shareCall) start(ctx context.Context, part int) {
	ctx, cancel := context.WithCancel(ctx)
	t := &partAttempt{cancel}
	s.attempts[part] = t
	s.running.Go(func() {
		defer s.report(part, t, func(now wire.Time) {
			cancel()
			delete(s.attempts, part)
			s.caller.Ended(part, now)
		})
		granted := false
		_, err := s.node.do(ctx, fmt.Sprintf("%s/%d", s.name, part), wire.ForShare, func(work context.Context, h *Hold) error {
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

// report calls input, which tells the shares.Caller about attempt t, and wakes serve. If t has already ended, report
// does not call input.
func (s *shareCall) report(part int, t *partAttempt, input func(now wire.Time)) {
	s.locked(func() {
		if s.attempts[part] == t {
			input(s.node.d.Now())
		}
	})
	s.wake.Notify()
}

// call runs the function for a part, and handles its result. The context ctx ends when the attempt is cancelled. The
// function gets the context work, which also ends when the hold does.
func (s *shareCall) call(ctx, work context.Context, part int, h *Hold) {
	if work.Err() != nil {
		return
	}
	err := errors.New("the function ended its goroutine")
	defer func() {
		switch {
		case s.node.stopped(ctx) != nil, errors.Is(h.Err(), ErrLost): // The function was told to stop.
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
func (s *shareCall) fail(err error) {
	select {
	case s.fatal <- err:
	default:
	}
}
