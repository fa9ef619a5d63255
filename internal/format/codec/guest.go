package codec

import (
	"time"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// FromGuestRequest returns req as a protobuf message.
func FromGuestRequest(req guests.Request) *pb.GuestRequest {
	out := &pb.GuestRequest{
		Sent: int64(req.Sent), Ping: req.Ping, Bye: req.Bye, Calls: convert(req.Calls, fromGuestCall),
		Releases: req.Releases, Receipts: req.Receipts, Withdrawals: convert(req.Withdrawals, fromWithdrawal),
		Losses:   convert(req.Losses, fromRecord),
		Prepared: []byte(req.Prepared),
	}
	if s := req.Standby; s != nil {
		out.Standby = &pb.GuestStandby{Host: []byte(s.Host)}
	}
	if h := req.Hello; h != nil {
		out.Hello = &pb.GuestHello{Session: h.Session, Name: []byte(h.Name), Command: h.Command, Resume: h.Resume, Host: []byte(h.Host), Holds: h.Holds}
	}
	return out
}

// ToGuestRequest checks and converts a guest's message.
func ToGuestRequest(in *pb.GuestRequest) (guests.Request, error) {
	var c checker
	c.require(max(len(in.Calls), len(in.Releases), len(in.Receipts)) <= guests.MaxItems, "too many calls")
	c.require(len(in.Withdrawals) <= guests.MaxWithdrawals, "too many withdrawals")
	c.require(len(in.Losses) <= guests.MaxLosses, "too many losses")
	if c.err != nil {
		return guests.Request{}, c.err
	}
	req := guests.Request{
		Sent: c.span(in.Sent), Ping: in.Ping, Bye: in.Bye, Calls: convert(in.Calls, c.guestCall),
		Releases: in.Releases, Receipts: in.Receipts, Withdrawals: convert(in.Withdrawals, c.withdrawal),
		Losses:   convert(in.Losses, c.record),
		Prepared: string(in.Prepared),
	}
	if s := in.Standby; s != nil {
		req.Standby = &guests.Standby{Host: string(s.Host)}
	}
	if h := in.Hello; h != nil {
		req.Hello = &guests.Hello{Session: h.Session, Name: c.name(h.Name), Command: h.Command, Resume: h.Resume, Host: string(h.Host), Holds: h.Holds}
	}
	size := 0
	for i := 0; i < len(req.Calls) && c.err == nil; i++ {
		size += req.Calls[i].Op.Size()
	}
	if c.require(size <= guests.MaxBytes, "too many bytes of names and notes"); c.err != nil {
		return guests.Request{}, c.err
	}
	return req, nil
}

func fromGuestCall(call guests.Call) *pb.GuestCall {
	out := &pb.GuestCall{Id: call.ID}
	switch op := call.Op.(type) {
	case guests.Acquire:
		out.Acquire = &pb.AcquireOp{
			Name: []byte(op.Name), Names: AsBytes(op.Names), Shared: op.Shared, Try: op.Try, Limit: uint32(op.Limit),
			Outer: op.Outer, Note: []byte(op.Note), Purpose: uint32(op.Purpose),
			Window: int64(op.Window), Elapsed: int64(op.Elapsed), Earliest: int64(op.Earliest), Caller: op.Caller, Again: op.Again,
		}
	case guests.Inspect:
		out.Inspect = &pb.InspectOp{Name: []byte(op.Name), Scope: uint32(op.Scope)}
	case guests.History:
		out.History = &pb.HistoryOp{Prefix: []byte(op.Prefix), Within: int64(op.Within)}
	case guests.Watch:
		out.Watch = &pb.WatchOp{Name: []byte(op.Name)}
	}
	return out
}

func (c *checker) guestCall(in *pb.GuestCall) guests.Call {
	call := guests.Call{ID: c.count(in.Id)}
	switch {
	case in.Acquire != nil:
		call.Op = c.acquireOp(in.Acquire)
	case in.Inspect != nil:
		c.require(len(in.Inspect.Name) <= wire.MaxLockName, "a lock's name is too long") // An empty name means all.
		c.require(in.Inspect.Scope <= uint32(locks.SemaphoreObstacles), "unknown scope of an inspection")
		c.require(in.Inspect.Scope == 0 || len(in.Inspect.Name) > 0, "an inspection of obstacles has no name")
		call.Op = guests.Inspect{Name: string(in.Inspect.Name), Scope: locks.Scope(in.Inspect.Scope)}
	case in.History != nil:
		call.Op = guests.History{Filter: history.Filter{Prefix: c.lockKey(in.History.Prefix), Within: clampAge(in.History.Within)}}
	case in.Watch != nil:
		call.Op = guests.Watch{Name: c.lockName(in.Watch.Name)}
	}
	c.require(call.ID != 0, "a call has no id")
	c.require(countTrue(in.Acquire != nil, in.Inspect != nil, in.Watch != nil, in.History != nil) == 1, "a call has no operation, or several")
	return call
}

func (c *checker) acquireOp(in *pb.AcquireOp) guests.Acquire {
	op := guests.Acquire{Outer: c.count(in.Outer), Earliest: wire.Time(in.Earliest), Spec: locks.Spec{
		Name: c.lockName(in.Name), Names: convert(in.Names, c.lockName), Shared: in.Shared, Try: in.Try,
		Limit: int(min(in.Limit, locks.MaxLimit)), Note: string(in.Note), Purpose: c.purpose(in.Purpose),
		Window: c.span(in.Window), Elapsed: c.span(in.Elapsed), Caller: in.Caller, Again: in.Again,
	}}
	kinds := countTrue(len(in.Names) > 0, in.Shared, in.Window != 0, in.Limit > 0)
	c.require(kinds <= 1 && (in.Try || in.Window == 0), "a call asks for several kinds of lock")
	c.require(in.Limit <= locks.MaxLimit && len(in.Note) <= wire.MaxNote && op.Window <= wire.MaxWindow, "a limit, note or window is too large")
	c.require((in.Window == 0) == (in.Caller == 0), "a window and its caller do not come together")
	c.span(max(in.Earliest, -in.Earliest)) // The least int64 stays negative, and is refused.
	return op
}

func countTrue(conditions ...bool) (count int) {
	for _, is := range conditions {
		if is {
			count++
		}
	}
	return count
}

func fromWithdrawal(w guests.Withdrawal) *pb.Withdrawal {
	return &pb.Withdrawal{Name: []byte(w.Name), Caller: w.Caller, Window: int64(w.Window)}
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
