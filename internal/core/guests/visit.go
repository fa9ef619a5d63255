package guests

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A Network carries a guest's lines. It is called from inside the machine, which it must not call.
type Network interface {
	Open(*Line) // Connect, and then Pull until there is nothing.
	Wake(*Line) // Pull may have something new.
	HangUp(*Line)
}

// A Line is one connection to a member.
type Line struct {
	Addr string

	visit   *visit        // Nil once it is over.
	host    string        // The own address of the member that it is meant to reach, or has reached.
	delayed time.Duration // How long after the visit's first dial it was opened, if it is a fallback.
	greeted bool
	heard   bool
	pinged  wire.Time // When the latest ping was due.
	ping    bool      // That has yet to be pulled.
	silent  wire.Time // When it is given up, unless News comes first; or wire.Never.
	clock   wire.Time // The host's clock showed at least this
	clocked wire.Time // at this time.

	withdrawn withdrawalCursor
}

// A visit is a session, as its guest sees it.
type visit struct {
	id      uint64
	host    string    // Where it was last known to be.
	line    *Line     // Nil between two.
	begun   bool      // Some host has answered for it.
	notice  wire.Time // G2: its holds are certain until then.
	trusted wire.Time // Until then waits may stay in it.
	retry   wire.Time // When to open another line,
	misses  int       // after so many that came to nothing.
	leaving bool      // It has nothing left but to say Bye.

	fallback fallback

	errands  map[uint64]*errand
	holds    int       // Those that were handed over and not let go of.
	offers   []*errand // Those that are granted, and await a promise.
	calls    []*errand // To be sent. Some may have ended since.
	ends     []uint64  // To be sent.
	receipts []uint64  // To be sent.
}

// assign makes a wait one of the visit's calls.
func (g *Guest) assign(e *errand, v *visit) {
	g.serial++
	e.ID, e.visit, v.errands[g.serial] = g.serial, v, e
	v.calls = append(v.calls, e)
}

// recall tells the host that a call is over, if it has one.
func (g *Guest) recall(e *errand) {
	v := e.visit
	if v == nil {
		return
	}
	if e.counted {
		v.holds--
	}
	delete(v.errands, e.ID)
	v.ends = append(v.ends, e.ID)
	e.visit, e.offered, e.counted = nil, 0, false
}

// withdraw takes a wait away from its host, to be made again.
func (g *Guest) withdraw(e *errand) {
	g.recall(e)
	e.image.Wanted = false
	g.park(e)
}

// retire takes the waits out of a visit, which stays only for its holds (G3). A wait within one of those stays too,
// since a deadlock is seen only within one session.
func (g *Guest) retire(v *visit) {
	if g.current != v {
		return
	}
	g.current, g.left = nil, v.host
	g.missed()
	for e := range g.all {
		if e.visit == v && e.image.State == locks.Waiting && e.nest() != v {
			g.cfg.Marks.Hit("guests: a wait moves to another member")
			g.withdraw(e)
		}
	}
}

// nest returns the visit of the hold that a call is within, or nil.
func (e *errand) nest() *visit {
	if e.outer == nil || e.outer.image.State != locks.Held {
		return nil
	}
	return e.outer.visit
}

// vacate takes every call out of a visit. If it has holds, its promise has run out.
func (g *Guest) vacate(v *visit) {
	g.retire(v)
	for e := range g.all {
		switch {
		case e.visit != v:
		case e.image.State == locks.Waiting:
			g.withdraw(e)
		case e.image.State == locks.Held:
			g.cfg.Marks.Hit("guests: a hold is lost")
			g.endHold(e, locks.Lost)
			fallthrough
		default:
			g.recall(e)
		}
	}
}

// drop ends a visit without a word to its host, which waits out its promise: the holders need time to stop.
func (g *Guest) drop(v *visit) {
	g.vacate(v)
	g.hangUp(v)
	g.visits = slices.DeleteFunc(g.visits, func(other *visit) bool { return other == v })
}

func (g *Guest) hangUp(v *visit) {
	g.cancelFallback(v)
	if l := v.line; l != nil {
		l.visit, v.line = nil, nil
		g.cfg.Network.HangUp(l)
	}
}

func (g *Guest) open(v *visit, addr string, patience time.Duration) {
	v.line = &Line{Addr: addr, visit: v, pinged: g.now, silent: g.now + patience}
	v.calls, v.ends = nil, nil // The host will say what it has, and be told to end what the guest has not.
	for e := range g.all {
		if e.visit == v && e.image.State == locks.Waiting {
			e.offered, v.calls = 0, append(v.calls, e)
		}
	}
	g.cfg.Network.Open(v.line)
}

// Broke reports that a line has failed, or could not be opened.
func (g *Guest) Broke(l *Line, fault wire.Fault) {
	v := l.visit
	if v == nil || g.fallBack(l, fault) {
		return
	}
	g.hangUp(v)
	if !l.heard {
		g.faults[l.Addr] = fault
		g.retire(v)
		v.misses++
		v.retry = g.now + g.lease/40*time.Duration(min(v.misses-1, 1)) - l.delayed
	}
}

// hasAsk reports whether Pull may have something for the visit's line.
func (g *Guest) hasAsk(v *visit) bool {
	if v.line.ping || v.leaving {
		return v.line.ping
	}
	callsDue := len(v.calls) > 0 && g.maySend(v, v.calls[0])
	return callsDue || len(v.ends)+len(v.receipts)+len(g.withdrawals.unsent(&v.line.withdrawn)) > 0
}

// Pull returns the next Ask for a line, if there is one.
func (g *Guest) Pull(l *Line) (Ask, bool) {
	g.connected(l)
	v := l.visit
	if v == nil || v.leaving && !l.ping {
		return Ask{}, false
	}
	a := Ask{Sent: g.now}
	if !l.greeted {
		l.greeted, a.Hello = true, g.hello(v)
	}
	if a.Withdrawals = g.withdrawals.next(&l.withdrawn); len(a.Withdrawals) > 0 { // They go before any lock is freed.
		return a, true
	}
	a.Ping, a.Bye, l.ping = l.ping, v.leaving, false
	receipts := min(len(v.receipts), MaxItems)
	a.Receipts, v.receipts = v.receipts[:receipts:receipts], v.receipts[receipts:]
	if !a.Bye {
		count := min(len(v.ends), MaxItems)
		a.Ends, v.ends = v.ends[:count:count], v.ends[count:]
		a.Calls = g.nextCalls(v)
	}
	if a.Hello == nil && !a.Ping && len(a.Calls)+len(a.Ends)+len(a.Receipts) == 0 {
		return Ask{}, false
	}
	g.meter.Sent += uint64(len(a.Calls) + len(a.Ends))
	return a, true
}

func (g *Guest) hello(v *visit) *Hello {
	hello := &Hello{Session: v.id, Name: g.cfg.Name, Resume: v.begun, Host: v.line.host, Command: g.cfg.Command}
	for e := range g.all {
		if e.visit == v && e.image.State == locks.Held {
			hello.Holds = append(hello.Holds, e.ID)
		}
	}
	return hello
}

func (g *Guest) nextCalls(v *visit) (calls []Call) {
	for size := 0; len(v.calls) > 0 && len(calls) < MaxItems; v.calls = v.calls[1:] {
		e, l := v.calls[0], v.line
		if e.visit != v {
			continue
		}
		if size += e.Size(); size > MaxBytes || !g.maySend(v, e) {
			break
		}
		c := e.Call
		if e.outer != nil && e.outer.visit == v {
			c.Within = e.outer.ID
		}
		if c.Window > 0 {
			g.sendOnce(e, l, &c)
		}
		calls = append(calls, c)
	}
	return calls
}

// Receive handles News from a line.
func (g *Guest) Receive(l *Line, news News) {
	v := l.visit
	switch {
	case v == nil:
		return
	case news.Farewell != Stay:
		g.farewell(l, news)
		return
	}
	l.heard, l.clock, l.clocked = true, news.Clock, g.now
	if !v.leaving {
		l.silent = wire.Never
	}
	g.locate(l, news.Host)
	v.begun, v.host, v.misses = true, l.host, 0
	g.lease, g.detail = news.Lease, news.Detail
	delete(g.faults, l.Addr)
	g.learn(news.View)
	for i := range news.Updates {
		g.meter.Received++
		g.update(v, &news.Updates[i])
	}
	if news.Certain > 0 && news.Echo <= g.now { // G2
		g.roundTrip = min(g.now-news.Echo, g.roundTrip+g.roundTrip/8+time.Millisecond)
		v.notice = max(v.notice, news.Echo+news.Certain-news.Certain/50)
		g.withdrawals.answered(&l.withdrawn, g.now, news.Echo, g.lease)
		v.trusted = max(v.trusted, v.notice-g.lease/4)
		if g.now < v.trusted && !v.leaving {
			g.arrived(v)
		}
	}
	g.handOver(v)
}

func (g *Guest) farewell(l *Line, news News) {
	v := l.visit
	switch {
	case news.Farewell == Moved && !v.leaving:
		g.cfg.Marks.Hit("guests: a guest follows its holds to an heir")
		g.hangUp(v)
		v.host, v.misses = news.Detail, 0
	case news.Farewell == Unwelcome:
		l.heard = false
		g.Broke(l, wire.Fault{Kind: wire.Refused, Detail: news.Detail})
	default:
		l.heard = false
		g.Broke(l, wire.Fault{Detail: news.Detail})
	}
}
