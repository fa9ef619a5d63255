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
	maxAnswerSize = 2 << 20 // maxAnswerSize bounds the bytes of an answer's entries. The rest are left out.
	maxCycleLinks = 256     // maxCycleLinks bounds the links of a deadlock's cycle. The rest are left out.
)

// FromHostMessage returns msg as a protobuf message.
func FromHostMessage(msg guests.HostMessage) *pb.HostMessage {
	out := &pb.HostMessage{}
	switch msg := msg.(type) {
	case *guests.Response:
		out.Response = &pb.HostResponse{
			Updates: convert(msg.Updates, fromCallUpdate), Answer: fromCallAnswer(msg.Answer),
			Echo: int64(msg.Echo), GuestLease: int64(msg.GuestLease), Problem: []byte(msg.Problem),
			Lease: int64(msg.Lease), Clock: int64(msg.Clock), View: fromView(msg.View), Host: []byte(msg.Host),
			CanLose: uint32(msg.CanLose), Successor: []byte(msg.Successor),
		}
	case *guests.StandingBy:
		out.StandingBy = true
	case *guests.Close:
		out.Close = &pb.HostClose{Reason: uint32(msg.Reason), Successor: []byte(msg.Successor)}
	}
	return out
}

// ToHostMessage checks and converts a host's message.
func ToHostMessage(in *pb.HostMessage) (msg guests.HostMessage, err error) {
	var c checker
	c.require(countTrue(in.Response != nil, in.StandingBy, in.Close != nil) == 1, "a host's message is of no kind, or of several")
	switch {
	case in.Response != nil:
		msg = c.hostResponse(in.Response)
	case in.StandingBy:
		msg = &guests.StandingBy{}
	case in.Close != nil:
		msg = c.hostClose(in.Close)
	}
	if c.err != nil {
		return nil, c.err
	}
	return msg, nil
}

func (c *checker) hostResponse(in *pb.HostResponse) *guests.Response {
	resp := &guests.Response{
		Updates: convert(in.Updates, c.callUpdate), Answer: c.callAnswer(in.Answer),
		Echo: c.span(in.Echo), GuestLease: c.span(in.GuestLease), Problem: string(in.Problem),
		Lease: c.lease(in.Lease), Clock: c.span(in.Clock), View: c.view(in.View), CanLose: c.index(uint64(in.CanLose)),
	}
	c.require(resp.GuestLease <= resp.Lease, "a guest lease is longer than the lease")
	if len(in.Host) > 0 {
		resp.Host = c.addr(in.Host)
	}
	if len(in.Successor) > 0 {
		resp.Successor = c.addr(in.Successor)
	}
	return resp
}

func (c *checker) hostClose(in *pb.HostClose) *guests.Close {
	c.require(in.Reason < uint32(guests.NumCloseReasons), "unknown close reason")
	last := &guests.Close{Reason: guests.CloseReason(in.Reason)}
	if last.Reason == guests.HandedOff {
		last.Successor = c.addr(in.Successor)
	}
	return last
}

func fromCallUpdate(u guests.Update) *pb.CallUpdate {
	out := &pb.CallUpdate{Id: u.ID, State: uint32(u.State), Fence: u.Fence, Wanted: u.Wanted, Awaited: []byte(u.Awaited), Why: []byte(u.Why)}
	out.Reason, out.Behind = uint32(u.Reason), []byte(u.Behind)
	out.Cycle = convert(u.Cycle[:min(len(u.Cycle), maxCycleLinks)], func(l locks.Link) *pb.CycleLink {
		return &pb.CycleLink{Node: []byte(l.Node), Keeps: []byte(l.Keeps), Wants: []byte(l.Wants)}
	})
	return out
}

func (c *checker) callUpdate(in *pb.CallUpdate) guests.Update {
	u := guests.Update{ID: in.Id, Snapshot: locks.Snapshot{
		State: locks.State(in.State), Fence: c.fence(in.Fence), Wanted: in.Wanted, Awaited: string(in.Awaited), Why: string(in.Why),
	}}
	u.Reason, u.Behind = c.lossReason(in.Reason), c.optionalNodeName(in.Behind)
	u.Cycle = convert(in.Cycle, func(l *pb.CycleLink) locks.Link {
		return locks.Link{Node: string(l.Node), Keeps: string(l.Keeps), Wants: string(l.Wants)}
	})
	c.require(u.State <= locks.Denied && u.State != locks.Released, "unknown state of a call")
	c.require(u.State != locks.Held || u.Fence > 0, "a grant has no fence")
	return u
}

func (c *checker) lossReason(n uint32) wire.LossReason {
	c.require(n < uint32(wire.NumLossReasons), "unknown reason for a loss")
	return wire.LossReason(n)
}

func fromCallAnswer(a *guests.Answer) *pb.CallAnswer {
	if a == nil {
		return nil
	}
	r := a.Report.Truncate(maxAnswerSize)
	return &pb.CallAnswer{
		Id: a.ID, Entries: convert(r.Entries, fromAnswerEntry), Silent: AsBytes(r.Silent), Cut: r.Cut, Alone: r.Alone, History: fromHistory(r.History), Others: uint32(r.Others),
	}
}

func (c *checker) callAnswer(in *pb.CallAnswer) *guests.Answer {
	if in == nil {
		return nil
	}
	return &guests.Answer{ID: in.Id, Report: &locks.Report{
		Entries: convert(in.Entries, c.answerEntry), Silent: convert(in.Silent, c.name), Cut: in.Cut, Alone: in.Alone, History: c.history(in.History),
		Others: c.smallCount(in.Others),
	}}
}

func fromAnswerEntry(e locks.Entry) *pb.AnswerEntry {
	return &pb.AnswerEntry{
		Node: []byte(e.Node), Guest: []byte(e.Guest), Note: []byte(e.Note), Name: []byte(e.Name), Semaphore: e.Semaphore,
		Shared: e.Mode == algo.Shared, State: uint32(e.State), Age: int64(e.For), Fence: e.Fence,
	}
}

func (c *checker) answerEntry(in *pb.AnswerEntry) locks.Entry {
	c.require(in.State <= uint32(locks.Waits), "unknown state of an entry")
	e := locks.Entry{
		Node: string(in.Node), Guest: string(in.Guest), Note: string(in.Note), Name: string(in.Name), Semaphore: in.Semaphore,
		Mode: algo.Exclusive, State: locks.EntryState(in.State), For: time.Duration(in.Age), Fence: in.Fence,
	}
	if in.Shared {
		e.Mode = algo.Shared
	}
	return e
}
