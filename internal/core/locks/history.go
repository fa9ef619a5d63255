package locks

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// Long is the length from which a hold or a wait is notable.
	Long = time.Second
	// maxRecordedNames is how many names of one hold get a record.
	maxRecordedNames = 16
	// recorded is the value of Request.young for a hold whose beginning is in the history.
	recorded = -1
)

// History collects the cluster's notable events. The query ends when all members have answered or the timeout has passed,
// perhaps during the call. Its report has this node's records even if it is Alone.
func (m *Machine) History(q *Query, f history.Filter, timeout time.Duration) {
	q.end = m.recorder.history.Collect(f, timeout, func(result *history.Result, silent algo.Set) {
		r := &Report{Alone: m.view == nil, History: result}
		for member := range silent.All() {
			r.Silent = append(r.Silent, m.memberName(member))
		}
		q.Answer(r)
	})
}

// ReportLoss records a guest's own account of a hold that it has lost, at any host. Only the guest knows of its pauses and
// of its limits.
func (m *Machine) ReportLoss(g *Guest, r history.Record) {
	r.Type, r.Node, r.Host, r.Stage = history.Hold, g.Name, m.cfg.Name, history.Confirmed
	if h := m.recorder.history; h.Admit(history.Loss) {
		h.End(r)
	}
}

// A recorder decides which holds and waits are notable, and gives their records to the history. A short hold costs it no
// allocation, timer or message. It does nothing in a machine that has no name.
//
// Its invariant is that sweep runs while young has a hold.
type recorder struct {
	*env
	guard   *guard
	history *history.Machine

	young []youngHold // young has the holds that may yet become long, in no order. Request.young is an index into it, plus one.
	sweep *timers.Timer

	notice wire.Time // notice is the Notice of the lease that was lost last.
}

type youngHold struct {
	request *Request
	waited  time.Duration
}

// unacknowledged returns the keys of the records that some member has yet to acknowledge. A key may appear many times.
func (rec *recorder) unacknowledged() (keys []history.Key) {
	for m := range rec.links.Unacknowledged() {
		if r, ok := m.Node.(history.Record); ok {
			keys = append(keys, r.Key)
		}
	}
	return keys
}

func (rec *recorder) install(leasedUntil wire.Time, unacknowledged []history.Key) {
	if rec.cfg.Name != "" {
		rec.history.Install(history.Change{
			View: rec.view, Self: rec.self, Closed: rec.standing.Closed, LeasedUntil: leasedUntil, Unacknowledged: unacknowledged,
		})
	}
}

// granted is called when a hold has begun.
func (rec *recorder) granted(r *Request, waited time.Duration) {
	switch {
	case rec.cfg.Name == "":
	case r.purpose().Notable() || waited >= Long && rec.history.Admit(history.LongWait):
		rec.begin(r, waited)
	default:
		rec.young = append(rec.young, youngHold{r, waited})
		r.young = int32(len(rec.young))
		if rec.sweep == nil {
			rec.sweep = rec.timers.Start(rec.now+Long, rec.recordLongHolds)
		}
	}
}

// inherited is called when a hold has been handed off to this node.
func (rec *recorder) inherited(r *Request) {
	if rec.history.Has(rec.describe(r, history.Hold).Key) {
		rec.begin(r, 0)
	} else {
		rec.granted(r, 0)
	}
}

func (rec *recorder) recordLongHolds() {
	next := wire.Never
	for i := len(rec.young) - 1; i >= 0; i-- {
		h := rec.young[i]
		if due := h.request.since + Long; due > rec.now {
			next = min(next, due)
			continue
		}
		if rec.forget(h.request); rec.history.Admit(history.LongHold) {
			rec.begin(h.request, h.waited)
		}
	}
	if rec.sweep = nil; next == wire.Never {
		rec.young = emptied(rec.young)
	} else {
		rec.sweep = rec.timers.Start(max(next, rec.now+Long/4), rec.recordLongHolds)
	}
}

// forget takes a hold out of young, and returns how long it had waited.
func (rec *recorder) forget(r *Request) time.Duration {
	i, n := r.young-1, len(rec.young)-1
	waited, last := rec.young[i].waited, rec.young[n]
	rec.young[i], last.request.young = last, r.young
	rec.young[n], rec.young, r.young = youngHold{}, rec.young[:n], 0
	return waited
}

func (rec *recorder) begin(r *Request, waited time.Duration) {
	r.young = recorded
	record := rec.describe(r, history.Hold)
	record.Age, record.Waited = rec.now-r.since, waited
	for _, record.Name = range r.recordedNames() {
		rec.history.Begin(record)
	}
}

// ended is called when a hold ends, while it still has its tickets.
func (rec *recorder) ended(r *Request, why State) {
	var waited time.Duration
	if r.young > 0 {
		waited = rec.forget(r)
	}
	reason, held := r.reason, rec.now-r.since
	if g := r.guest(); g != nil && g.Gone {
		reason = wire.Dropped
	}
	if r.young != recorded && reason == wire.NotLost && held < Long {
		return
	}
	cause := history.LongHold
	if reason != wire.NotLost {
		cause = history.Loss
	}
	if rec.cfg.Name == "" || rec.guard.handedOff || r.young != recorded && !rec.history.Admit(cause) { // A hold goes on after a handoff.
		return
	}
	record := rec.describe(r, history.Hold)
	record.Stage, record.Reason, record.Age, record.Held, record.Waited = history.Reported, reason, held, held, waited
	// A process that was paused learns of a loss late, when the name may have another holder.
	if limit := wire.Time(r.expires.Load()); limit != 0 {
		record.Held = min(record.Held, max(limit-r.since, 0))
	}
	if why == Lost {
		record.Held = min(record.Held, max(rec.notice-r.since, 0))
	}
	if r.guest() != nil && reason == wire.Paused {
		record.Reason = wire.HostLost
	}
	for _, record.Name = range r.recordedNames() {
		rec.history.End(record)
	}
}

var failures = map[State]history.Failure{
	Released: history.GaveUp, Refused: history.Refused, NoQuorum: history.NoQuorum,
	Deadlock: history.Deadlock, Aborted: history.Closed, Denied: history.Denied,
}

// failed is called when a wait ends without a grant.
func (rec *recorder) failed(r *Request, why State) {
	waited := rec.now - r.since
	if notable := waited >= Long || why == Deadlock; !notable || rec.cfg.Name == "" || !rec.history.Admit(history.LongWait) {
		return
	}
	if why == Released && !rec.leased {
		why = NoQuorum
	}
	record := rec.describe(r, history.Wait)
	record.Name, record.Stage, record.Failure, record.Waited = r.Awaited(), history.Reported, failures[why], waited
	rec.history.End(record)
}

func (rec *recorder) describe(r *Request, t history.Type) history.Record {
	record := history.Record{
		Key:  history.Key{Type: t, Name: r.name, Node: rec.cfg.Name, ID: uint64(r.fence)},
		Note: r.note(), Behind: r.Behind(), Purpose: r.purpose(),
	}
	if g := r.guest(); g != nil {
		record.Node, record.Host = g.Name, rec.cfg.Name
	}
	return record
}

// recordedNames returns the first names of a hold.
func (r *Request) recordedNames() (names []string) {
	keys, _ := r.heldKeys()
	for _, key := range keys[:min(len(keys), maxRecordedNames)] {
		names = append(names, nameOf(key))
	}
	return slices.Compact(names)
}

func (r *Request) purpose() wire.Purpose {
	if r.origin == nil {
		return wire.ForLock
	}
	return r.origin.purpose
}
