package guests

import (
	"cmp"
	"container/list"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/agenda"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// Config sets up a Guest.
type Config struct {
	Name    string
	Lease   time.Duration // Paces the timers until a host has told the real one.
	Command bool          // See Hello.
	First   string        // Optional. The address to try first, which is known to answer.
	Network Network
	Rand    *rand.Rand
	Marks   algo.Marks
}

// A Guest stands in for a lock machine in a process that is no member. Its methods mean what that machine's do.
// Its driver calls Advance, gives it any inputs, and then calls Settle.
type Guest struct {
	cfg     Config
	now     wire.Time
	timers  agenda.Agenda
	meter   locks.Meter
	closeBy wire.Time // When Close ends the holds that are left. Never before it is called.

	errands   list.List // Of *errand, oldest first.
	byRequest map[*locks.Request]*errand
	byQuery   map[*locks.Query]*errand
	parked    []*errand      // The waits that belong to no visit. Some may have ended since.
	unpark    bool           // Some of them may be able to go.
	names     map[string]use // Those of the holds that have not been released, but for semaphores.
	serial    uint64

	withdrawals withdrawals

	travel
}

// An errand is one caller's request or query.
type errand struct {
	Call
	request *locks.Request // One of these two.
	query   *locks.Query
	outer   *errand
	place   *list.Element // Nil once it is over.

	visit   *visit // Whose call it is, under ID; or nil.
	image   locks.Snapshot
	counted bool      // It is among its visit's holds.
	sent    bool      // It has a window, and has been sent to a host.
	offered int64     // The fence of a grant that has yet to be handed over.
	since   wire.Time // When it began to wait, and then to hold.
	expires wire.Time
	timer   *agenda.Timer
}

// A use is what this process has of one name.
type use struct {
	writer      *errand // Held or lost.
	lostReaders int
}

// NewGuest returns a guest that knows no member.
func NewGuest(cfg Config) *Guest {
	return &Guest{
		cfg: cfg, closeBy: wire.Never,
		byRequest: map[*locks.Request]*errand{}, byQuery: map[*locks.Query]*errand{}, names: map[string]use{},
		travel: travel{first: cfg.First, lease: cfg.Lease, standing: &wire.Standing{Term: 1}, faults: map[string]wire.Fault{}},
	}
}

// Check returns an error if an invariant is broken.
func (g *Guest) Check() error {
	var held, waits int
	for e := range g.all {
		switch {
		case e.visit != nil && (e.visit.errands[e.ID] != e || !slices.Contains(g.visits, e.visit)):
			return fmt.Errorf("the call for %q is misfiled", e.Name)
		case e.image.State == locks.Held && (e.visit == nil || g.now >= e.visit.notice):
			return fmt.Errorf("%q is held without a promise", e.Name)
		case e.image.State == locks.Held:
			held++
		case e.image.State == locks.Waiting && e.visit == nil && !slices.Contains(g.parked, e):
			return fmt.Errorf("the wait for %q has been forgotten", e.Name)
		case e.image.State == locks.Waiting && e.request != nil:
			waits++
		}
	}
	if held != g.meter.Held || waits != g.meter.Waiting || g.errands.Len() != len(g.byRequest)+len(g.byQuery) {
		return errors.New("the calls are miscounted")
	}
	return nil
}

func (g *Guest) all(yield func(*errand) bool) { each(&g.errands, yield) }

// Advance brings the machine up to date. A lapse comes before all else, so no later promise can revive a hold.
func (g *Guest) Advance(now wire.Time) {
	g.now = max(g.now, now)
	for i := len(g.visits) - 1; i >= 0; i-- {
		if v := g.visits[i]; v.holds > 0 && g.now >= v.notice {
			g.drop(v)
		}
	}
	g.timers.Fire(g.now)
}

// Acquire starts r.
func (g *Guest) Acquire(r *locks.Request, spec locks.Spec) {
	if spec.Names != nil {
		spec.Name = spec.Names[0]
	}
	e := g.add(Call{Spec: spec})
	e.request, e.outer, e.Spec.Within = r, g.byRequest[spec.Within], nil
	e.since -= spec.Elapsed
	g.byRequest[r] = e
	g.meter.Begin()
	e.show()
	switch {
	case g.closeBy != wire.Never:
		g.fail(e, locks.Snapshot{State: locks.Aborted})
	case e.Size() > MaxBytes:
		g.fail(e, locks.Snapshot{State: locks.Denied, Why: fmt.Sprintf("a guest's call may have %d bytes of names; take fewer at once", MaxBytes)})
	case spec.Try:
		g.boundTry(e, g.lease*19/10)
	}
}

func (g *Guest) add(c Call) *errand {
	e := &errand{Call: c, since: g.now, expires: wire.Never}
	e.place = g.errands.PushBack(e)
	g.park(e)
	return e
}

func (g *Guest) park(e *errand) { g.parked, g.unpark = append(g.parked, e), true }

func (e *errand) show() { e.request.Mirror(e.Name, e.image) }

// boundTry gives up on a try that has had time to find a host, if there is none that can grant.
func (g *Guest) boundTry(e *errand, after time.Duration) {
	g.arm(e, g.now+after, func() {
		if g.CanGrant() || g.inDoubt(e) {
			g.boundTry(e, g.lease/10)
		} else {
			g.fail(e, locks.Snapshot{State: locks.NoQuorum})
		}
	})
}

func (g *Guest) arm(e *errand, at wire.Time, run func()) {
	g.timers.Stop(e.timer)
	e.timer = g.timers.Start(at, run)
}

// Release ends r, whether it waits or holds, and returns the state that it was in.
func (g *Guest) Release(r *locks.Request) locks.State {
	e, was := g.byRequest[r], r.State()
	switch {
	case e == nil:
	case was == locks.Waiting:
		g.fail(e, locks.Snapshot{State: locks.Released, Awaited: e.image.Awaited})
	default:
		if was == locks.Held {
			g.meter.End(e.Name, locks.Released, g.now-e.since)
		}
		g.giveUpNames(e)
		e.image.State = locks.Released
		e.show()
		g.forget(e)
	}
	return was
}

// fail ends a wait without a grant.
func (g *Guest) fail(e *errand, image locks.Snapshot) {
	if e.query != nil {
		g.answer(e, &locks.Report{Alone: true, Denial: image.Why})
		return
	}
	g.meter.Fail(image.State)
	g.giveUp(e, image.State)
	e.image = image
	e.show()
	g.forget(e)
}

func (g *Guest) forget(e *errand) {
	g.recall(e)
	g.timers.Stop(e.timer)
	g.errands.Remove(e.place)
	e.place = nil
	delete(g.byRequest, e.request)
	delete(g.byQuery, e.query)
}

// update takes in what a host says of a call.
func (g *Guest) update(v *visit, u *Update) {
	e := v.errands[u.ID]
	switch {
	case e == nil:
		v.ends = append(v.ends, u.ID)
	case e.Watch && u.Report != nil:
		e.query.Answer(u.Report)
	case e.query != nil:
		g.answer(e, cmp.Or(u.Report, &locks.Report{Alone: true, Denial: u.Why}))
	case e.image.State == locks.Held && u.State.Ended():
		g.endHold(e, u.State)
	case e.image.State == locks.Held && u.Wanted:
		e.image.Wanted = true
		e.show()
	case e.image.State != locks.Waiting:
	case u.State == locks.Waiting:
		e.image.Awaited = u.Awaited
		e.show()
	case u.State == locks.Held:
		e.offered, e.image.Wanted, v.offers = u.Fence, u.Wanted, append(v.offers, e)
	case u.State.Ended():
		g.cfg.Marks.Hit("guests: a grant is over before it is handed on")
		g.withdraw(e)
	default:
		g.fail(e, u.Snapshot)
	}
}

// handOver gives callers the grants that a promise covers.
func (g *Guest) handOver(v *visit) {
	if g.now >= v.notice {
		return
	}
	for _, e := range v.offers {
		switch {
		case e.visit != v || e.offered == 0:
		case g.blocked(e):
			g.withdraw(e)
		default:
			g.timers.Stop(e.timer)
			g.meter.Grant(g.now - e.since)
			e.image.State, e.image.Fence, e.offered, e.since = locks.Held, e.offered, 0, g.now
			e.counted = true
			v.holds++
			g.takeNames(e)
			if e.Window > 0 {
				v.receipts = append(v.receipts, e.ID)
			}
			e.show()
		}
	}
	v.offers = v.offers[:0]
}

// endHold tells a holder that its hold is over. The host keeps the name until the holder lets go or the promise has
// run out, unless it is the holder's own limit that has come.
func (g *Guest) endHold(e *errand, why locks.State) {
	g.meter.End(e.Name, why, g.now-e.since)
	g.timers.Stop(e.timer)
	g.giveUpNames(e)
	if e.image.State = why; why == locks.Lost {
		g.takeNames(e)
	}
	e.show()
	if why == locks.Expired || why == locks.CloseTimedOut {
		g.recall(e)
	}
}

// ExpireAt ends a hold at the given time, in place of any earlier limit.
func (g *Guest) ExpireAt(r *locks.Request, at wire.Time) {
	e := g.byRequest[r]
	if e == nil || e.image.State != locks.Held {
		return
	}
	why := locks.Expired
	if e.expires = at; at >= g.closeBy {
		e.expires, why = g.closeBy, locks.CloseTimedOut
	}
	g.arm(e, e.expires, func() { g.endHold(e, why) })
	g.timers.Fire(g.now)
}

// Certain returns the time up to which a hold is certain, or zero.
func (g *Guest) Certain(r *locks.Request) wire.Time {
	if e := g.byRequest[r]; e != nil && e.image.State == locks.Held {
		return min(e.visit.notice, e.expires)
	}
	return 0
}

// Inspect asks the host to inspect. Without one, the query ends once patience has run out twice.
func (g *Guest) Inspect(q *locks.Query, name string, patience time.Duration) {
	e := g.add(Call{Inspect: true, Spec: locks.Spec{Name: name}})
	e.query, g.byQuery[q] = q, e
	g.arm(e, g.now+2*patience, func() { g.EndQuery(q) })
}

// EndQuery ends a query, unless it is done already.
func (g *Guest) EndQuery(q *locks.Query) *locks.Report {
	if e := g.byQuery[q]; e != nil && q.Report() != nil {
		g.forget(e)
	} else if e != nil {
		report := &locks.Report{Alone: true}
		if g.CanGrant() {
			report = &locks.Report{Silent: g.standing.View.Names()}
		}
		g.answer(e, report)
	}
	return q.Report()
}

func (g *Guest) answer(e *errand, report *locks.Report) {
	g.forget(e)
	e.query.Answer(report)
}

// Close ends the waits, tells the holders, and gives them a lease. Done marks the end.
func (g *Guest) Close() {
	g.closeBy = min(g.closeBy, g.now+g.lease)
	for e := range g.all {
		switch e.image.State {
		case locks.Waiting:
			g.fail(e, locks.Snapshot{State: locks.Aborted})
		case locks.Held:
			e.image.Closing = true
			e.show()
			g.ExpireAt(e.request, e.expires)
		}
	}
}

// Done reports whether, after Close, every host has been told or given up on.
func (g *Guest) Done() bool { return g.closeBy != wire.Never && len(g.visits) == 0 }

// Meter returns the guest's own meter. It counts Asks and News as messages.
func (g *Guest) Meter() *locks.Meter { return &g.meter }
