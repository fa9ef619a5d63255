package codec

import (
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	maxReportSize = 2 << 20 // Bytes of a report's entries. The rest are cut.
	maxCycleLinks = 256
)

// FromAsk returns a as a message.
func FromAsk(a guests.Ask) *pb.Ask {
	out := &pb.Ask{Sent: int64(a.Sent), Ping: a.Ping, Ends: a.Ends, Bye: a.Bye, Receipts: a.Receipts}
	if h := a.Hello; h != nil {
		out.Hello = &pb.Greeting{Session: h.Session, Name: []byte(h.Name), Resume: h.Resume, Host: []byte(h.Host), Holds: h.Holds, Command: h.Command}
	}
	out.Calls = convert(a.Calls, func(c guests.Call) *pb.Call {
		return &pb.Call{
			Id: c.ID, Within: c.Within, Inspect: c.Inspect, Watch: c.Watch, Name: []byte(c.Name), Names: AsBytes(c.Names),
			Shared: c.Shared, Try: c.Try, Limit: uint32(c.Limit), Note: []byte(c.Note),
			Window: int64(c.Window), Elapsed: int64(c.Elapsed), Made: int64(c.Made), Caller: c.Caller, Again: c.Again,
		}
	})
	out.Withdrawals = convert(a.Withdrawals, func(w guests.Withdrawal) *pb.Withdrawal {
		return &pb.Withdrawal{Name: []byte(w.Name), Caller: w.Caller, Window: int64(w.Window)}
	})
	return out
}

// ToAsk reads a guest's message.
func ToAsk(in *pb.Ask) (guests.Ask, error) {
	var c checker
	c.require(max(len(in.Calls), len(in.Ends), len(in.Receipts)) <= guests.MaxItems, "too many calls")
	if c.require(len(in.Withdrawals) <= guests.MaxWithdrawals, "too many withdrawals"); c.err != nil {
		return guests.Ask{}, c.err
	}
	a := guests.Ask{Sent: c.span(in.Sent), Ping: in.Ping, Ends: in.Ends, Bye: in.Bye, Calls: convert(in.Calls, c.call)}
	a.Receipts, a.Withdrawals = in.Receipts, convert(in.Withdrawals, c.withdrawal)
	size := 0
	for i := range a.Calls {
		size += a.Calls[i].Size()
	}
	c.require(size <= guests.MaxBytes, "too many bytes of names and notes")
	if h := in.Hello; h != nil {
		a.Hello = &guests.Hello{Session: h.Session, Name: c.name(h.Name), Resume: h.Resume, Host: string(h.Host), Holds: h.Holds, Command: h.Command}
	}
	if c.err != nil {
		return guests.Ask{}, c.err
	}
	return a, nil
}

func (c *checker) call(in *pb.Call) guests.Call {
	out := guests.Call{ID: c.count(in.Id), Within: c.count(in.Within), Inspect: in.Inspect, Watch: in.Watch, Made: wire.Time(in.Made), Spec: locks.Spec{
		Names: convert(in.Names, c.lockName), Shared: in.Shared, Try: in.Try, Limit: int(min(in.Limit, locks.MaxLimit)),
		Note: string(in.Note), Window: c.span(in.Window), Elapsed: c.span(in.Elapsed), Caller: in.Caller, Again: in.Again,
	}}
	if !in.Inspect || in.Watch || len(in.Name) > 0 {
		out.Name = c.lockName(in.Name)
	}
	kinds := 0
	for _, is := range []bool{in.Inspect, len(in.Names) > 0, in.Shared, in.Try, in.Limit > 0} {
		if is {
			kinds++
		}
	}
	c.require(in.Id != 0 && kinds <= 1 && (in.Try || in.Window == 0) && (in.Inspect || !in.Watch), "a call is of no one kind")
	c.require(in.Limit <= locks.MaxLimit && len(in.Note) <= wire.MaxNote && out.Window <= wire.MaxWindow, "a limit, note or window is too large")
	c.require((in.Window == 0) == (in.Caller == 0), "a window and its caller do not come together")
	c.span(max(in.Made, -in.Made)) // The least int64 stays negative, and is refused.
	return out
}

func (c *checker) withdrawal(in *pb.Withdrawal) guests.Withdrawal {
	w := guests.Withdrawal{Name: c.lockName(in.Name), Caller: in.Caller, Window: c.span(in.Window)}
	c.require(w.Caller != 0 && w.Window <= wire.MaxWindow, "a withdrawal has no caller, or too long a window")
	return w
}

func (c *checker) lockName(name []byte) string {
	c.require(len(name) > 0 && len(name) <= wire.MaxLockName, "a lock's name is empty or too long")
	return string(name)
}

// span bounds times and durations, so that a few of them can be added up.
func (c *checker) span(nanoseconds int64) time.Duration {
	c.require(nanoseconds >= 0 && nanoseconds <= int64(wire.Never/8), "a time is out of range")
	return time.Duration(nanoseconds)
}

// FromNews returns n as a message.
func FromNews(n guests.News) *pb.News {
	return &pb.News{
		Updates: convert(n.Updates, fromUpdate), Echo: int64(n.Echo), Certain: int64(n.Certain), Lease: int64(n.Lease),
		Clock: int64(n.Clock), View: fromView(n.View), Host: []byte(n.Host), Farewell: uint32(n.Farewell), Detail: []byte(n.Detail),
	}
}

func fromUpdate(u guests.Update) *pb.Update {
	out := &pb.Update{Id: u.ID, State: uint32(u.State), Fence: u.Fence, Wanted: u.Wanted, Awaited: []byte(u.Awaited), Why: []byte(u.Why)}
	out.Cycle = convert(u.Cycle[:min(len(u.Cycle), maxCycleLinks)], func(l locks.Link) *pb.Link {
		return &pb.Link{Node: []byte(l.Node), Keeps: []byte(l.Keeps), Wants: []byte(l.Wants)}
	})
	if u.Report != nil {
		r := u.Report.Within(maxReportSize)
		out.Report = &pb.Report{Silent: AsBytes(r.Silent), Cut: r.Cut, Alone: r.Alone, Entries: convert(r.Entries, fromEntry)}
	}
	return out
}

func fromEntry(e locks.Entry) *pb.Entry {
	return &pb.Entry{
		Node: []byte(e.Node), Guest: []byte(e.Guest), Note: []byte(e.Note), Name: []byte(e.Name), Semaphore: e.Semaphore,
		Shared: e.Mode == algo.Shared, Stance: uint32(e.State), Age: int64(e.For), Fence: e.Fence,
	}
}

// ToNews reads a host's message.
func ToNews(in *pb.News) (guests.News, error) {
	var c checker
	n := guests.News{
		Updates: convert(in.Updates, c.update), Echo: c.span(in.Echo), Certain: c.span(in.Certain), Lease: c.lease(in.Lease),
		Clock: c.span(in.Clock), View: c.view(in.View), Farewell: guests.Farewell(min(in.Farewell, 255)), Detail: string(in.Detail),
	}
	c.require(n.Certain <= n.Lease, "a promise is longer than the lease")
	if len(in.Host) > 0 {
		n.Host = c.addr(in.Host)
	}
	if n.Farewell == guests.Moved {
		c.addr(in.Detail)
	}
	if c.err != nil {
		return guests.News{}, c.err
	}
	return n, nil
}

func (c *checker) update(in *pb.Update) guests.Update {
	u := guests.Update{ID: in.Id, Snapshot: locks.Snapshot{
		State: locks.State(in.State), Fence: c.fence(in.Fence), Wanted: in.Wanted, Awaited: string(in.Awaited), Why: string(in.Why),
	}}
	u.Cycle = convert(in.Cycle, func(l *pb.Link) locks.Link {
		return locks.Link{Node: string(l.Node), Keeps: string(l.Keeps), Wants: string(l.Wants)}
	})
	c.require(u.State <= locks.Denied && u.State != locks.Released, "unknown state of a call")
	c.require(u.State != locks.Held || u.Fence > 0, "a grant has no fence")
	if r := in.Report; r != nil {
		u.Report = &locks.Report{Silent: convert(r.Silent, c.name), Cut: r.Cut, Alone: r.Alone, Entries: convert(r.Entries, c.entry)}
	}
	return u
}

func (c *checker) entry(e *pb.Entry) locks.Entry {
	c.require(e.Stance <= uint32(locks.Waits), "unknown stance")
	out := locks.Entry{
		Node: string(e.Node), Guest: string(e.Guest), Note: string(e.Note), Name: string(e.Name), Semaphore: e.Semaphore,
		Mode: algo.Exclusive, State: locks.EntryState(e.Stance), For: time.Duration(e.Age), Fence: e.Fence,
	}
	if e.Shared {
		out.Mode = algo.Shared
	}
	return out
}

// AsBytes returns texts as protobuf carries them when they need not be UTF-8.
func AsBytes(texts []string) [][]byte {
	return convert(texts, func(s string) []byte { return []byte(s) })
}

// convert maps a list, and keeps an empty one nil.
func convert[A, B any](from []A, f func(A) B) []B {
	if len(from) == 0 {
		return nil
	}
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = f(a)
	}
	return to
}
