// Package delivery turns batches, which a broken connection may lose or repeat, into messages that
// arrive exactly once and in order within a view.
//
// Each member numbers what it sends to each other member, and keeps it until it is acknowledged.
// Acknowledgements ride on messages that go the other way, and travel alone only when none has for
// a while. A fresh connection starts again from the last one. Batches of older views are dropped,
// and those of newer views wait.
//
// It is a pure state machine, and not safe for concurrent use.
package delivery

import (
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// DefaultWindow is how many messages may be on their way to one member, unless Config says.
const DefaultWindow = 8 * wire.MaxBatchMessages

// Config sets up a node's Links.
type Config struct {
	Window int // Zero means DefaultWindow.
	Marks  algo.Marks
}

// Links are a node's ends of its links to the other members of its view.
type Links struct {
	cfg     Config
	view    *wire.View // Nil while nothing is to be delivered.
	self    int
	links   []link
	backlog int // How many messages a link may queue.
	muted   bool
	early   waitingRoom

	tick       wire.Time // When to look for owed acknowledgements and silent members.
	due        algo.Set
	redial     algo.Set
	stalled    algo.Set
	overflowed algo.Set
}

// Check returns an invariant that the links break, or nil. It changes nothing.
func (ls *Links) Check() error {
	for i := range ls.links {
		l := &ls.links[i]
		switch queued := uint64(len(l.queue)); {
		case l.acked > l.sent || l.sent > l.furthest || l.furthest > l.acked+queued:
			return fmt.Errorf("link %d has %d acknowledged, %d sent, %d ever sent and %d queued", i, l.acked, l.sent, l.furthest, queued)
		case len(l.queue) > ls.backlog || l.furthest-l.acked > uint64(ls.cfg.Window):
			return fmt.Errorf("link %d is beyond its backlog or its window", i)
		case l.told > l.received:
			return fmt.Errorf("link %d has acknowledged %d messages of the %d received", i, l.told, l.received)
		case i == ls.self && l.acked+queued+l.received > 0:
			return fmt.Errorf("member %d talks to itself", i)
		case ls.tick == wire.Never && (queued > 0 || l.told < l.received && !l.ackOwed):
			return fmt.Errorf("link %d has work, but no tick is due", i)
		case queued == 0 && ls.stalled.Has(i):
			return fmt.Errorf("link %d is stalled with nothing to take", i)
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

// Install forgets the previous view and starts on view, which may be nil. Each link may queue
// backlog messages. It returns the batches that came early, for the caller to pass to Receive.
func (ls *Links) Install(view *wire.View, self, backlog int) []wire.Batch {
	*ls = Links{cfg: ls.cfg, view: view, self: self, backlog: backlog, muted: ls.muted, early: ls.early, tick: wire.Never}
	if view == nil {
		return nil
	}
	ls.links = make([]link, len(view.Members))
	return ls.early.take(view.ViewID)
}

// Send queues m for another member. Once a queue has overflowed, that member gets no later message
// of this view, which to it is like a long delay, and Needs asks for a new view.
func (ls *Links) Send(now wire.Time, to int, m algo.Message) {
	l := &ls.links[to]
	if len(l.queue) >= ls.backlog || ls.overflowed.Has(to) {
		ls.cfg.Marks.Hit("delivery: a queue overflows")
		ls.overflowed = ls.overflowed.With(to)
		return
	}
	if len(l.queue) == 0 {
		l.progress(now, ls.view.Lease)
	}
	l.push(m)
	ls.due = ls.due.With(to)
	ls.arm(now)
}

// Room returns how many messages that could be done without may be sent to a member now. They get
// half of a queue, so that they never make it overflow by themselves.
func (ls *Links) Room(to int) int { return max(ls.backlog/2-len(ls.links[to].queue), 0) }

// Receive returns those of a batch's messages that are next in order. A batch that makes no sense
// is an error, and changes nothing.
func (ls *Links) Receive(now wire.Time, b wire.Batch) ([]algo.Message, error) {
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
	if b.To != ls.self { // This machine has been given the address that the view has for another.
		return nil, nil
	}
	l := &ls.links[b.From]
	if b.Ack > l.furthest {
		return nil, fmt.Errorf("member %d acknowledges %d messages of the %d sent", b.From, b.Ack, l.furthest)
	}
	if b.Ack > l.acked {
		l.acknowledge(b.Ack)
		l.progress(now, ls.view.Lease)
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
	// Whoever repeats itself has missed an acknowledgement.
	if seen > 0 || l.received-l.told > uint64(ls.cfg.Window/4) {
		ls.oweAck(b.From)
	}
	ls.arm(now)
	return fresh, nil
}

// noteRepeat replaces the connection to a member that keeps repeating itself. Acknowledgements are not
// acknowledged, so nothing else shows that they are being lost.
func (ls *Links) noteRepeat(now wire.Time, b wire.Batch) {
	ls.cfg.Marks.Hit("delivery: a repeat")
	if l := &ls.links[b.From]; l.repeats != b.First+1 {
		l.repeats, l.repeatedAt = b.First+1, now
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
	if !ls.muted {
		b.Messages = l.next(ls.cfg.Window)
	}
	if len(b.Messages) == 0 && !l.ackOwed {
		return wire.Batch{}, false
	}
	l.told, l.ackOwed = l.received, false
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

// Mute holds all messages back, or lets them go again. Acknowledgements still flow.
func (ls *Links) Mute(now wire.Time, muted bool) {
	if ls.muted == muted {
		return
	}
	ls.muted = muted
	for i := range ls.links {
		if l := &ls.links[i]; !muted && len(l.queue) > 0 {
			l.progress(now, ls.view.Lease)
			ls.due = ls.due.With(i)
		}
	}
}

// Deadline returns when Advance next has work.
func (ls *Links) Deadline() wire.Time { return ls.tick }

// Advance sends the acknowledgements that found no ride, and notices members that take nothing.
func (ls *Links) Advance(now wire.Time) {
	if now < ls.tick {
		return
	}
	ls.tick = wire.Never
	for i := range ls.links {
		l := &ls.links[i]
		if l.told < l.received {
			ls.oweAck(i)
		}
		if len(l.queue) == 0 {
			continue
		}
		ls.arm(now)
		if ls.muted {
			continue
		}
		if now >= l.redialAt {
			ls.cfg.Marks.Hit("delivery: a redial")
			l.redialAt = now + ls.view.Lease
			ls.redial = ls.redial.With(i)
			ls.Reconnected(i)
		}
		if now-l.moved >= 2*ls.view.Lease {
			ls.cfg.Marks.Hit("delivery: a member is stalled")
			ls.stalled = ls.stalled.With(i)
		}
	}
}

// Take returns the members for which Pull may have something new, and those whose connections
// should be replaced, since the previous Take.
func (ls *Links) Take() (due, redial algo.Set) {
	due, redial = ls.due, ls.redial
	ls.due, ls.redial = 0, 0
	return due, redial
}

// Needs returns what the links ask of views.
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

// arm makes sure of a tick. An idle node has none, and a busy one does not move it.
func (ls *Links) arm(now wire.Time) {
	if ls.tick == wire.Never {
		ls.tick = now + max(ls.view.Lease/8, time.Millisecond)
	}
}
