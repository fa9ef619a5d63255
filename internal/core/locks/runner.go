package locks

import (
	"errors"
	"fmt"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/core/windows"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/ricartagrawala"
	"github.com/peerlock/peerlock/tokenring"
)

// maxTime is a Lamport time that no honest member reaches. Clocks do run past the range of fences while a new view is
// agreed on, but a clock near the end of its type would wrap around.
const maxTime = 1 << 48

// A runner runs the algorithm of the current view. It sends the algorithm's messages, runs its timers, and records its
// decisions in the table.
//
// Its invariants are that it has an algorithm exactly while the node has a view, that no lock has a claim otherwise, and
// that effects is empty between calls.
type runner struct {
	*env
	table   *table
	windows *windows.Store

	algorithm algo.Algorithm
	effects   algo.Effects
	releaser  algo.Set                      // releaser has the member whose release has caused the effects, if there is one.
	ticks     [algo.NumTimers]*timers.Timer // An element of ticks is nil unless that timer of the algorithm runs.
}

func (rn *runner) check() error {
	if (rn.view == nil) != (rn.algorithm == nil) || len(rn.effects.Sent) > 0 {
		return errors.New("the algorithm is out of step with the view, or has effects that were not applied")
	}
	for _, l := range rn.table.all {
		if l.claim != algo.None && rn.view == nil || l.valid > 0 && !rn.leased {
			return fmt.Errorf("lock %q is claimed without a view, or held without a lease", l.key)
		}
	}
	return nil
}

// install replaces the algorithm of the last view by that of the current view, if there is one.
func (rn *runner) install(last *wire.View) {
	for t, running := range rn.ticks {
		rn.timers.Stop(running)
		rn.ticks[t] = nil
	}
	rn.algorithm = nil
	held := rn.table.resetClaims()
	if len(held) > 0 {
		rn.mark("locks: a hold is carried into a new view")
	}
	if rn.view == nil {
		return
	}
	rn.meter.Views++
	rn.trace(Event{Kind: Installed})
	cfg := algo.Config{
		Self: rn.self, Members: rn.view.Names(), Clock: &rn.clock, Held: held, Fresh: rn.view.Admitted(last),
		Cache: rn.cfg.Cache, Textbook: rn.cfg.Textbook, Out: &rn.effects, Marks: rn.cfg.Marks, Queued: rn.table.hasWaiter,
	}
	if rn.view.Algorithm == wire.TokenRing {
		rn.algorithm = tokenring.New(cfg)
	} else {
		rn.algorithm = ricartagrawala.New(cfg)
	}
	rn.applyEffects()
}

func (rn *runner) acquire(key string, mode algo.Mode, try bool) {
	if localOnly(key) {
		rn.effects.Granted = append(rn.effects.Granted, key)
	} else {
		rn.algorithm.Acquire(key, mode, try)
	}
	rn.applyEffects()
}

func (rn *runner) release(key string) {
	if !localOnly(key) {
		rn.algorithm.Release(key)
		rn.releaser = algo.Set(0).With(rn.self)
		rn.applyEffects()
		rn.releaser = 0
	}
}

func (rn *runner) receive(from int, msg *algo.Message) error {
	if msg.Time > maxTime {
		return fmt.Errorf("a message has the impossible Lamport time %d", msg.Time)
	}
	rn.clock.Observe(msg.Time)
	rn.meter.Received++
	rn.traceMessage(Received, from, msg)
	err := rn.algorithm.Receive(from, *msg)
	rn.applyEffects()
	return err
}

// sendStamped sends a message with a Lamport time above that of every grant so far. That is what makes fences rise.
func (rn *runner) sendStamped(to int, msg *algo.Message) {
	rn.windows.SendWindow(to, msg.Name)
	msg.Time = rn.clock.Tick()
	rn.meter.Sent++
	rn.traceMessage(Sent, to, msg)
	rn.links.Send(rn.now, to, wire.Message{Message: *msg, Releaser: rn.releaser})
}

// applyEffects carries out the effects of one call to the algorithm. It must follow each call at once, or a grant could be
// taken for that of a newer claim.
func (rn *runner) applyEffects() {
	e := &rn.effects
	for _, key := range e.Granted {
		l := rn.table.find(key)
		l.granted = true
		rn.table.markDirty(l)
	}
	e.Granted = e.Granted[:0]
	if len(e.Sent)+len(e.Refused)+len(e.Contended) > 0 || e.Started != 0 {
		rn.applyOtherEffects()
	}
}

// applyOtherEffects carries out the effects that locking a cached name does not have.
func (rn *runner) applyOtherEffects() {
	e := &rn.effects
	for i := range e.Sent {
		rn.sendStamped(e.Sent[i].To, &e.Sent[i].Message)
	}
	for _, key := range e.Refused {
		l := rn.table.find(key)
		l.claim, l.refused = algo.None, true
		rn.table.markDirty(l)
	}
	for _, key := range e.Contended {
		if l := rn.table.find(key); l != nil {
			l.contended = rn.algorithm.Contended(key)
			rn.table.markDirty(l) // Either its holders are wanted, or readers that a writer kept out may join them.
		}
	}
	if e.Started != 0 {
		rn.startTicks()
	}
	e.Sent, e.Refused, e.Contended = emptied(e.Sent), e.Refused[:0], e.Contended[:0]
}

// startTicks starts the timers that the algorithm has asked for, unless they run already.
func (rn *runner) startTicks() {
	for t := range algo.Timer(algo.NumTimers) {
		if rn.effects.Started.Has(t) && rn.ticks[t] == nil {
			rn.ticks[t] = rn.timers.Start(rn.now+t.Period(), func() {
				rn.ticks[t] = nil
				rn.algorithm.Tick(t)
				rn.applyEffects()
			})
		}
	}
	rn.effects.Started = 0
}
