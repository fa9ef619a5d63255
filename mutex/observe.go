package mutex

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// maxBacklog is how many events may wait for an observer, besides those of the batch that it is being given.
	maxBacklog = 1 << 16
	// Starting a goroutine costs more than a grant. So after a burst of batches, an observer gets one each batchInterval,
	// or as soon as fullBatch events wait.
	batchBurst    = 64
	batchInterval = 20 * time.Millisecond
	fullBatch     = 1024
)

// Observe calls f for each grant, release, loss and failed call of this node, with the caller's context. That context may
// have ended. A call whose arguments are invalid makes no event. The calls of a guest are observed at that guest, and not at
// its host.
//
// The calls of f come one at a time and in order, on another goroutine, at once or, under load, within 20 ms. So a slow f
// delays no caller and costs no hold. If it falls 65,536 events behind, it misses further ones, which [Stats.Unobserved]
// counts. If f panics, the panic is logged and f gets the next event.
//
// The function stop delivers the events so far, and then ends the calls of f. It waits up to a second for that, as does
// [Node.Close]. A node may have several observers. Without one, it does no work for events.
func (n *Node) Observe(f func(context.Context, Event)) (stop func()) {
	if f == nil {
		return func() {}
	}
	s := &subscriber{node: n, f: f, hurry: background.NewSignal()}
	n.d.Enter()
	n.observers.all = append(slices.Clip(n.observers.all), s)
	n.d.Exit()
	return func() {
		n.d.Enter()
		n.observers.all = slices.DeleteFunc(slices.Clone(n.observers.all), func(other *subscriber) bool { return other == s })
		n.d.Exit()
		s.flush(background.CloseTimeout)
		s.stopped.Store(true)
	}
}

// The observers of a node are the subscribers that Observe has added.
type observers struct {
	all []*subscriber // all is guarded by the node's mutex. The slice is replaced, and never changed.
}

// A notice is an event in the form that is cheapest to queue. The fields of the hold that it reads no longer change.
type notice struct {
	hold  *Hold
	at    wire.Time
	state locks.State // state is the one that the hold entered, or locks.Waiting for a failed call.
}

// notify queues an event for each observer. It is called within a step.
func (n *Node) notify(h *Hold, state locks.State) {
	for _, s := range n.observers.all {
		if len(s.queue) == maxBacklog {
			n.d.Unobserved.Add(1)
			continue
		}
		if s.queue = append(s.queue, notice{h, n.d.Time, state}); s.idle == nil {
			s.idle = make(chan struct{})
			go s.run()
		} else if len(s.queue) == fullBatch {
			s.hurry.Notify()
		}
	}
}

// failed reports that the call of a hold has failed, and returns its error. The argument observed says whether the node
// had an observer when the call's last step ended.
func (h *Hold) failed(observed bool, name string, err error) error {
	err = lockError(name, err)
	if observed {
		h.node.d.Enter()
		h.extras().failure = &failure{name, err}
		h.node.notify(h, locks.Waiting)
		h.node.d.Exit()
	}
	return err
}

// A failure is the end of a call that was granted no hold.
type failure struct {
	name string
	err  error
}

// flushObservers waits until the observers have had the events so far, for up to a second in all.
func (n *Node) flushObservers() {
	n.d.Enter()
	subscribers := n.observers.all
	n.d.Exit()
	deadline := time.Now().Add(background.CloseTimeout)
	for _, s := range subscribers {
		s.flush(time.Until(deadline))
	}
}

// A subscriber delivers events to one function of Observe. It has a goroutine only while it has events.
type subscriber struct {
	node    *Node
	f       func(context.Context, Event)
	stopped atomic.Bool
	hurry   background.Signal // hurry ends the wait between two batches.
	flushes atomic.Int32      // flushes counts the calls of flush that are waiting.

	// The node's mutex guards queue and idle.
	queue []notice
	idle  chan struct{} // idle is nil unless the goroutine runs. It is closed when the goroutine ends.

	// Only the goroutine uses the remaining fields.
	batch     []notice
	next      int       // next is the index in batch of the next event to deliver.
	epoch     time.Time // epoch is the time of day at which the node's clock read zero.
	paidUntil time.Time // paidUntil is when the batches so far would have ended if each took batchInterval.
}

func (s *subscriber) flush(timeout time.Duration) {
	s.node.d.Enter()
	idle := s.idle
	s.node.d.Exit()
	if idle != nil {
		s.flushes.Add(1)
		defer s.flushes.Add(-1)
		s.hurry.Notify()
		background.Await(idle, timeout)
	}
}

// run delivers events until there are none. If f panics or ends the goroutine, another goroutine takes over.
func (s *subscriber) run() {
	finished := false
	defer func() {
		if finished {
			return
		}
		if cause := recover(); cause != nil {
			s.node.d.Noise.Write(zap.ErrorLevel, "a function of Observe panicked", zap.Any("panic", cause), zap.StackSkip("stack", 1))
		}
		go s.run()
	}()
	for s.next < len(s.batch) || s.takeBatch() {
		if s.next++; !s.stopped.Load() {
			s.deliver(&s.batch[s.next-1])
		}
	}
	finished = true
}

// takeBatch replaces the batch that has been delivered by the queue. If that is empty, it marks the goroutine as ended.
func (s *subscriber) takeBatch() bool {
	d := s.node.d
	if len(s.batch) > 0 {
		s.pace()
	}
	// The garbage collector scans a whole array in each cycle, so one that a backlog has made large is dropped after it.
	if clear(s.batch); cap(s.batch) > 4*max(len(s.batch), fullBatch) {
		s.batch = nil
	}
	d.Enter()
	defer d.Exit()
	if s.batch, s.queue, s.next = s.queue, s.batch[:0], 0; len(s.batch) == 0 {
		close(s.idle)
		s.idle = nil
		return false
	}
	// The epoch stays the same unless the time of day has been set, so that the times of events keep their order.
	if epoch := time.Now().Round(0).Add(-d.Now()); epoch.Sub(s.epoch).Abs() > time.Millisecond {
		s.epoch = epoch
	}
	return true
}

// pace waits after a batch, if batches have come too often.
func (s *subscriber) pace() {
	now := time.Now()
	if s.paidUntil.Before(now) {
		s.paidUntil = now
	}
	if s.paidUntil.Sub(now) < batchBurst*batchInterval {
		s.paidUntil = s.paidUntil.Add(batchInterval)
		return
	}
	if s.flushes.Load() == 0 && !s.node.d.Closing() {
		select {
		case <-time.After(batchInterval):
			s.paidUntil = s.paidUntil.Add(batchInterval)
		case <-s.hurry:
		}
	}
}

func (s *subscriber) deliver(n *notice) {
	h := n.hold
	e := Event{
		Name: h.request.Name(), Node: s.node.d.Name, Call: h.purpose.String(), Behind: h.request.Behind(),
		Fence: h.request.Fence(), At: s.epoch.Add(n.at), Waited: h.granted - h.called,
	}
	e.Note, _ = h.values.Value(noteKey{}).(string)
	switch n.state {
	case locks.Held:
		e.Kind = Granted
	case locks.Released:
		e.Kind, e.Held = Released, n.at-h.granted
	case locks.Waiting:
		e.Kind, e.Name, e.Fence, e.Waited, e.Err = Failed, h.extra.failure.name, 0, n.at-h.called, h.extra.failure.err
		if busy, ok := errors.AsType[*BusyError](e.Err); ok && busy.Holder.Node != "" {
			e.Behind = busy.Holder.Node
		}
	default:
		e.Kind, e.Held, e.Err = Lost, n.at-h.granted, h.extra.lost
	}
	s.f(h.values, e)
}
