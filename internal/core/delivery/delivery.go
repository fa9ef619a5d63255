// Package delivery delivers lock messages exactly once and in order within a view. Messages travel in batches, which a
// broken connection may lose or repeat.
//
// Each member numbers the messages that it sends to each other member, and keeps them until they are acknowledged. An
// acknowledgement is piggybacked on a batch in the other direction, or sent alone if no such batch leaves soon. After a
// reconnection, the sender resumes from the last acknowledgement. Batches of older views are dropped. Batches of newer
// views are buffered until the view is installed.
//
// The package is a pure state machine, and is not safe for concurrent use.
package delivery

import (
	"fmt"
	"iter"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// DefaultWindow is the default limit on the unacknowledged messages in flight to one member.
const DefaultWindow = 8 * wire.MaxBatchMessages

// Config sets up a node's Links.
type Config struct {
	Window int // Window limits the messages in flight to one member. Zero means DefaultWindow.
	Marks  algo.Marks
}

// Links are a node's ends of its links to the other members of its view.
type Links struct {
	cfg     Config
	view    *wire.View // view is nil while the node is in no view.
	self    int        // self is this node's index in the view.
	links   []link     // links has an element for each member of the view.
	backlog int        // backlog is how many messages a link may queue.
	paused  bool       // paused is true while sending is paused.
	early   earlyBatches

	// tick is when Advance next looks for unsent acknowledgements and unresponsive members.
	tick wire.Time
	// due holds the members for which Pull may have a new batch.
	due algo.Set
	// redial holds the members whose connections should be replaced.
	redial algo.Set
	// stalled holds the members that have acknowledged no queued message for two leases.
	stalled algo.Set
	// overflowed holds the members whose queues have overflowed in this view.
	overflowed algo.Set
}

// Check returns an error if an invariant is broken. It changes nothing.
func (ls *Links) Check() error {
	for i := range ls.links {
		l := &ls.links[i]
		switch queued := uint64(len(l.queue)); {
		case l.acked > l.sent || l.sent > l.maxSent || l.maxSent > l.acked+queued:
			return fmt.Errorf("link %d has %d acknowledged, %d sent, %d ever sent and %d queued", i, l.acked, l.sent, l.maxSent, queued)
		case len(l.queue) > ls.backlog || l.maxSent-l.acked > uint64(ls.cfg.Window):
			return fmt.Errorf("link %d is beyond its backlog or its window", i)
		case l.ackSent > l.received:
			return fmt.Errorf("link %d has acknowledged %d messages of the %d received", i, l.ackSent, l.received)
		case i == ls.self && l.acked+queued+l.received > 0:
			return fmt.Errorf("member %d has a link to itself", i)
		case ls.tick == wire.Never && (queued > 0 || l.ackSent < l.received && !l.ackOwed):
			return fmt.Errorf("link %d has work, but no tick is due", i)
		case queued == 0 && ls.stalled.Has(i):
			return fmt.Errorf("link %d is stalled although its queue is empty", i)
		}
	}
	return ls.early.check()
}

// New returns links in no view.
func New(cfg Config) *Links {
	if cfg.Window == 0 {
		cfg.Window = DefaultWindow
	}
	return &Links{cfg: cfg, tick: wire.Never}
}

// Install discards the state of the previous view and starts view, which may be nil. Each link may queue backlog
// messages. Install returns the buffered batches of the new view, which the caller must pass to Receive.
func (ls *Links) Install(view *wire.View, self, backlog int) []wire.Batch {
	*ls = Links{cfg: ls.cfg, view: view, self: self, backlog: backlog, paused: ls.paused, early: ls.early, tick: wire.Never}
	if view == nil {
		return nil
	}
	ls.links = make([]link, len(view.Members))
	return ls.early.take(view.ViewID)
}

// Send queues m for another member. After a queue overflows, that member gets no further message in this view, and
// Needs asks for a new view. This is safe because the member cannot tell it from a long delay.
func (ls *Links) Send(now wire.Time, to int, m wire.Message) {
	l := &ls.links[to]
	if len(l.queue) >= ls.backlog || ls.overflowed.Has(to) {
		ls.cfg.Marks.Hit("delivery: a queue overflows")
		ls.overflowed = ls.overflowed.With(to)
		return
	}
	if len(l.queue) == 0 {
		l.noteProgress(now, ls.view.Lease)
	}
	l.push(m)
	ls.due = ls.due.With(to)
	ls.scheduleTick(now)
}

// SpareCapacity returns how many optional messages may be sent to a member now. Optional messages may fill only half of
// a queue, so they alone never make it overflow. A link that has overflowed has no capacity, since it drops every message.
func (ls *Links) SpareCapacity(to int) int {
	if ls.overflowed.Has(to) {
		return 0
	}
	return max(ls.backlog/2-len(ls.links[to].queue), 0)
}

// Unacknowledged yields the queued messages of every link. They may never arrive if the view ends now.
func (ls *Links) Unacknowledged() iter.Seq[*wire.Message] {
	return func(yield func(*wire.Message) bool) {
		for i := range ls.links {
			for j := range ls.links[i].queue {
				if !yield(&ls.links[i].queue[j]) {
					return
				}
			}
		}
	}
}

// Receive returns the messages of a batch that are next in order. An invalid batch causes an error, and changes
// nothing.
func (ls *Links) Receive(now wire.Time, b wire.Batch) ([]wire.Message, error) {
	if ls.view == nil || b.View != ls.view.ViewID {
		if ls.view != nil && b.View.Cluster == ls.view.Cluster && b.View.Epoch < ls.view.Epoch {
			ls.cfg.Marks.Hit("delivery: a batch of an older view")
		} else {
			ls.cfg.Marks.Hit("delivery: a batch waits for its view")
			ls.early.add(b)
		}
		return nil, nil
	}
	if b.To == b.From || min(b.To, b.From) < 0 || max(b.To, b.From) >= len(ls.links) {
		return nil, fmt.Errorf("a batch from member %d to member %d reached member %d of %d", b.From, b.To, ls.self, len(ls.links))
	}
	if b.To != ls.self { // This machine has been given the address that the view lists for another member.
		return nil, nil
	}
	l := &ls.links[b.From]
	if b.Ack > l.maxSent {
		return nil, fmt.Errorf("member %d acknowledges %d messages of the %d sent", b.From, b.Ack, l.maxSent)
	}
	if b.Ack > l.acked {
		l.acknowledge(b.Ack)
		l.noteProgress(now, ls.view.Lease)
		ls.stalled = ls.stalled.Without(b.From)
		if l.unsent() > 0 {
			ls.due = ls.due.With(b.From)
		}
	}
	if len(b.Messages) == 0 {
		return nil, nil
	}
	if b.First > l.received {
		ls.cfg.Marks.Hit("delivery: a gap")
		return nil, nil
	}
	seen := min(l.received-b.First, uint64(len(b.Messages)))
	fresh := b.Messages[seen:]
	l.received += uint64(len(fresh))
	if seen > 0 {
		ls.noteRepeat(now, b)
	}
	// A member that repeats a message has missed an acknowledgement.
	if seen > 0 || l.received-l.ackSent > uint64(ls.cfg.Window/4) {
		ls.oweAck(b.From)
	}
	ls.scheduleTick(now)
	return fresh, nil
}

// noteRepeat replaces the connection to a member that has repeated the same batch for half a lease. Acknowledgements
// are not themselves acknowledged, so repeats are the only sign that they are being lost.
func (ls *Links) noteRepeat(now wire.Time, b wire.Batch) {
	ls.cfg.Marks.Hit("delivery: a repeat")
	if l := &ls.links[b.From]; l.repeatStart != b.First+1 {
		l.repeatStart, l.repeatedAt = b.First+1, now
	} else if now-l.repeatedAt >= ls.view.Lease/2 {
		ls.cfg.Marks.Hit("delivery: acknowledgements are being lost")
		l.repeatedAt, ls.redial = now, ls.redial.With(b.From)
	}
}

// Pull returns the next batch for a member, if there is one. The caller pulls until there is none.
func (ls *Links) Pull(to int) (wire.Batch, bool) {
	if to < 0 || to >= len(ls.links) {
		return wire.Batch{}, false
	}
	l := &ls.links[to]
	b := wire.Batch{View: ls.view.ViewID, From: ls.self, To: to, First: l.sent, Ack: l.received}
	if !ls.paused {
		b.Messages = l.next(ls.cfg.Window)
	}
	if len(b.Messages) == 0 && !l.ackOwed {
		return wire.Batch{}, false
	}
	l.ackSent, l.ackOwed = l.received, false
	return b, true
}

// Reconnected records that what was pulled for a member so far may have been lost.
func (ls *Links) Reconnected(to int) {
	if to < 0 || to >= len(ls.links) {
		return
	}
	l := &ls.links[to]
	l.sent = l.acked
	if l.received > 0 {
		ls.oweAck(to)
	}
	if l.unsent() > 0 {
		ls.due = ls.due.With(to)
	}
}

// PauseSending pauses or resumes the sending of messages. Acknowledgements are still sent during a pause.
func (ls *Links) PauseSending(now wire.Time, paused bool) {
	if ls.paused == paused {
		return
	}
	ls.paused = paused
	for i := range ls.links {
		if l := &ls.links[i]; !paused && len(l.queue) > 0 {
			l.noteProgress(now, ls.view.Lease)
			ls.due = ls.due.With(i)
		}
	}
}

// Deadline returns when Advance next has work.
func (ls *Links) Deadline() wire.Time { return ls.tick }

// Advance schedules the acknowledgements that were not piggybacked, and detects members that acknowledge nothing.
// The lagging members are known to be late on all their connections, so a new one would only add to the delay.
func (ls *Links) Advance(now wire.Time, lagging algo.Set) {
	if now < ls.tick {
		return
	}
	ls.tick = wire.Never
	for i := range ls.links {
		l := &ls.links[i]
		if l.ackSent < l.received {
			ls.oweAck(i)
		}
		if len(l.queue) == 0 {
			continue
		}
		ls.scheduleTick(now)
		if ls.paused {
			continue
		}
		if now >= l.redialAt && (!lagging.Has(i) || now >= l.redialAt+wire.SlowRedial(ls.view.Lease)) {
			ls.cfg.Marks.Hit("delivery: a redial")
			l.redialAt = now + ls.view.Lease
			ls.redial = ls.redial.With(i)
			ls.Reconnected(i)
		}
		if now-l.progressAt >= 2*ls.view.Lease {
			ls.cfg.Marks.Hit("delivery: a member is stalled")
			ls.stalled = ls.stalled.With(i)
		}
	}
}

// Take returns and clears two sets: the members for which Pull may have a new batch, and the members whose connections
// should be replaced.
func (ls *Links) Take() (due, redial algo.Set) {
	due, redial = ls.due, ls.redial
	ls.due, ls.redial = 0, 0
	return due, redial
}

// Needs returns what the links need from the membership protocol.
func (ls *Links) Needs() wire.Needs {
	if ls.view == nil {
		return wire.Needs{}
	}
	return wire.Needs{View: ls.view.ViewID, NewView: ls.overflowed != 0, Stalled: ls.stalled}
}

func (ls *Links) oweAck(to int) {
	ls.links[to].ackOwed = true
	ls.due = ls.due.With(to)
}

// scheduleTick sets a tick unless one is pending. So an idle node has no timer, and a busy node does not keep resetting
// it.
func (ls *Links) scheduleTick(now wire.Time) {
	if ls.tick == wire.Never {
		ls.tick = now + max(ls.view.Lease/8, time.Millisecond)
	}
}
