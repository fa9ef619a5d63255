package codec

import (
	"fmt"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// MaxOverviewSize is the largest encoding of an overview that DecodeOverview reads. The usual one has a few kilobytes.
const MaxOverviewSize = 6 << 20

// EncodeOverview returns the bytes of an overview.
func EncodeOverview(o *locks.Overview) []byte {
	return marshal(&pb.Overview{
		Silent: AsBytes(o.Silent), Truncated: o.Truncated,
		Items: convert(o.Items(), func(f locks.From[queries.Item]) *pb.Overview_From {
			return &pb.Overview_From{Member: []byte(f.Member), Item: fromOverviewItem(f.Item)}
		}),
	})
}

// DecodeOverview checks and decodes the bytes of an overview.
func DecodeOverview(data []byte) (*locks.Overview, error) {
	var in pb.Overview
	if err := unmarshal(data, MaxOverviewSize, &in); err != nil {
		return nil, err
	}
	var c checker
	o := &locks.Overview{Silent: convert(in.Silent, c.optionalNodeName), Truncated: in.Truncated}
	for _, f := range in.Items {
		o.Add(c.optionalNodeName(f.Member), c.overviewItem(f.Item))
	}
	if c.err != nil {
		return nil, c.err
	}
	return o, nil
}

func fromSubject(s locks.Subject) *pb.Subject {
	return &pb.Subject{Name: []byte(s.Name), Semaphore: s.Semaphore}
}

func (c *checker) subject(in *pb.Subject) locks.Subject {
	return locks.Subject{Name: c.lockKey(in.GetName()), Semaphore: in.GetSemaphore()}
}

func (c *checker) detailQuestion(in *pb.DetailQuestion) locks.DetailQuestion {
	c.require(len(in.Subjects) <= int(locks.NumRankings)*locks.MaxRanked, "a question has too many subjects")
	return locks.DetailQuestion{Subjects: convert(in.Subjects, c.subject)}
}

// fromOverviewItem panics on a type that it does not know, which is a bug in this program.
func fromOverviewItem(item queries.Item) *pb.OverviewItem {
	out := &pb.OverviewItem{}
	switch m := item.(type) {
	case locks.TotalsItem:
		out.Item = &pb.OverviewItem_Totals_{Totals: &pb.OverviewItem_Totals{
			Held: uint32(m.Held), Waiting: uint32(m.Waiting), Guests: uint32(m.Guests),
			MatchingHolds: uint32(m.MatchingHolds), MatchingWaits: uint32(m.MatchingWaits),
		}}
	case locks.RankedItem:
		out.Item = &pb.OverviewItem_Ranked_{Ranked: &pb.OverviewItem_Ranked{
			Subject: fromSubject(m.Subject), Ranking: uint32(m.Ranking), Age: int64(m.Age),
		}}
	case locks.ShareItem:
		out.Item = &pb.OverviewItem_Share_{Share: &pb.OverviewItem_Share{
			Name: []byte(m.Name), Guest: []byte(m.Guest), Count: uint32(m.Count), Held: uint32(m.Held),
			Parts: convert(m.Parts, func(part int) uint32 { return uint32(part) }),
		}}
	case locks.GuestItem:
		out.Item = &pb.OverviewItem_Guest_{Guest: &pb.OverviewItem_Guest{Name: []byte(m.Name), Held: uint32(m.Held), Waiting: uint32(m.Waiting)}}
	case locks.CycleItem:
		out.Item = &pb.OverviewItem_Cycle_{Cycle: &pb.OverviewItem_Cycle{
			Age: int64(m.Age), Length: uint32(m.Length), Links: convert(m.Links, fromOverviewLink),
		}}
	case locks.SubjectItem:
		out.Item = &pb.OverviewItem_Requests_{Requests: &pb.OverviewItem_Requests{
			Subject: fromSubject(m.Subject), Election: m.Election, Holders: uint32(m.Holders), Waiters: uint32(m.Waiters),
			Oldest: convert(m.Oldest, fromOverviewRequest),
		}}
	case wire.Hearing:
		out.Item = &pb.OverviewItem_Hearing_{Hearing: &pb.OverviewItem_Hearing{
			Name: []byte(m.Name), Incarnation: m.Incarnation, Addr: []byte(m.Addr), Hears: m.Hears,
		}}
	default:
		panic(fmt.Sprintf("codec: the item %T has no encoding", m))
	}
	return out
}

func (c *checker) overviewItem(in *pb.OverviewItem) queries.Item {
	switch item := in.GetItem().(type) {
	case *pb.OverviewItem_Totals_:
		m := item.Totals
		return locks.TotalsItem{
			Held: c.smallCount(m.Held), Waiting: c.smallCount(m.Waiting), Guests: c.smallCount(m.Guests),
			MatchingHolds: c.smallCount(m.MatchingHolds), MatchingWaits: c.smallCount(m.MatchingWaits),
		}
	case *pb.OverviewItem_Ranked_:
		m := item.Ranked
		c.require(m.Ranking < uint32(locks.NumRankings), "unknown ranking")
		return locks.RankedItem{Subject: c.subject(m.Subject), Ranking: locks.Ranking(m.Ranking), Age: clampAge(m.Age)}
	case *pb.OverviewItem_Share_:
		m := item.Share
		c.require(len(m.Parts) <= locks.MaxPartsShown, "a share lists too many parts")
		return locks.ShareItem{
			Name: c.lockKey(m.Name), Guest: c.optionalNodeName(m.Guest), Count: c.smallCount(m.Count), Held: c.smallCount(m.Held),
			Parts: convert(m.Parts, c.smallCount),
		}
	case *pb.OverviewItem_Guest_:
		m := item.Guest
		return locks.GuestItem{Name: c.optionalNodeName(m.Name), Held: c.smallCount(m.Held), Waiting: c.smallCount(m.Waiting)}
	case *pb.OverviewItem_Cycle_:
		m := item.Cycle
		c.require(len(m.Links) <= locks.MaxCycleLinks, "a cycle lists too many links")
		return locks.CycleItem{Age: clampAge(m.Age), Length: c.smallCount(m.Length), Links: convert(m.Links, c.overviewLink)}
	case *pb.OverviewItem_Requests_:
		m := item.Requests
		c.require(len(m.Oldest) <= 2*locks.MaxListed, "a subject lists too many requests")
		return locks.SubjectItem{
			Subject: c.subject(m.Subject), Election: m.Election, Holders: c.smallCount(m.Holders), Waiters: c.smallCount(m.Waiters),
			Oldest: convert(m.Oldest, c.overviewRequest),
		}
	case *pb.OverviewItem_Hearing_:
		m := item.Hearing
		c.require(len(m.Hears) <= wire.MaxPeers, "a node hears too many peers")
		member := wire.Member{Name: c.name(m.Name), Incarnation: m.Incarnation, Addr: c.addr(m.Addr)}
		return wire.Hearing{Member: member, Hears: append([]uint64(nil), m.Hears...)} // An empty list must be nil.
	}
	c.require(false, "an item is of no known type")
	return locks.TotalsItem{}
}

func fromOverviewLink(l locks.Link) *pb.OverviewItem_Link {
	return &pb.OverviewItem_Link{Node: []byte(l.Node), Keeps: []byte(l.Keeps), Wants: []byte(l.Wants)}
}

func (c *checker) overviewLink(in *pb.OverviewItem_Link) locks.Link {
	return locks.Link{Node: c.optionalNodeName(in.Node), Keeps: c.lockKey(in.Keeps), Wants: c.lockKey(in.Wants)}
}

func fromOverviewRequest(r locks.RequestItem) *pb.OverviewItem_Request {
	return &pb.OverviewItem_Request{
		Mode: uint32(r.Mode), State: uint32(r.State), Age: int64(r.Age), Fence: r.Fence, Guest: []byte(r.Guest), Note: []byte(r.Note),
	}
}

func (c *checker) overviewRequest(in *pb.OverviewItem_Request) locks.RequestItem {
	c.require(in.State <= uint32(locks.Waits), "unknown state of a request")
	return locks.RequestItem{
		Mode: c.claimMode(in.Mode), State: locks.EntryState(in.State), Age: clampAge(in.Age), Fence: in.Fence,
		Guest: c.optionalNodeName(in.Guest), Note: c.lockNote(in.Note),
	}
}
