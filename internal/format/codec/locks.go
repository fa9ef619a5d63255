package codec

import (
	"fmt"
	"math"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/core/windows"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxAge is the longest age in a node message. It is far enough from the end of its type that a few ages can be added up.
const maxAge = wire.Never / 4

// fromNodeMessage panics on a type that it does not know, which is a bug in this program.
func fromNodeMessage(message wire.NodeMessage) *pb.NodeMessage {
	out, empty := &pb.NodeMessage{}, &pb.NodeMessage_Empty{}
	switch m := message.(type) {
	case queries.Ask:
		out.Body = &pb.NodeMessage_Ask_{Ask: fromQuestion(m.ID, m.Question)}
	case queries.Subscribe:
		out.Body = &pb.NodeMessage_Subscribe_{Subscribe: &pb.NodeMessage_Subscribe{Id: m.ID, Key: []byte(m.Key), Known: m.Known}}
	case queries.Unsubscribe:
		out.Body = &pb.NodeMessage_Unsubscribe_{Unsubscribe: &pb.NodeMessage_Unsubscribe{Id: m.ID, Key: []byte(m.Key)}}
	case queries.Part:
		out.Body = &pb.NodeMessage_Part_{Part: fromItem(m.ID, m.Item)}
	case queries.End:
		out.Body = &pb.NodeMessage_End_{End: &pb.NodeMessage_End{
			Id: m.ID, Truncated: m.Truncated, Version: m.Version, Named: uint64(m.Parties.Named), Basis: uint32(m.Parties.Basis),
		}}

	case windows.Copy:
		out.Body = &pb.NodeMessage_Copy_{Copy: &pb.NodeMessage_Copy{
			Name: []byte(m.Name), Caller: m.Caller, Fence: m.Fence, Flags: uint32(m.Flags),
			Length: int64(m.Length), Age: int64(m.Age), PriorAge: int64(m.PriorAge),
		}}
	case windows.SetOwner:
		out.Body = &pb.NodeMessage_SetOwner_{SetOwner: &pb.NodeMessage_SetOwner{Node: []byte(m.Node), Guest: []byte(m.Guest), Note: []byte(m.Note)}}
	case windows.Summary:
		out.Body = &pb.NodeMessage_Summary_{Summary: fromSummary(m)}
	case windows.Complete:
		out.Body = &pb.NodeMessage_Complete_{Complete: &pb.NodeMessage_Complete{Forgotten: int64(m.Forgotten)}}
	case windows.Flush:
		out.Body = &pb.NodeMessage_Flush{Flush: empty}
	case windows.Stored:
		out.Body = &pb.NodeMessage_Stored{Stored: empty}
	case windows.Leaving:
		out.Body = &pb.NodeMessage_Leaving{Leaving: empty}
	case locks.HolderProbe:
		out.Body = &pb.NodeMessage_HolderProbe_{HolderProbe: &pb.NodeMessage_HolderProbe{Key: []byte(m.Key), Ticket: m.Ticket, Shared: m.Shared}}
	case locks.HolderFound:
		out.Body = &pb.NodeMessage_HolderFound{HolderFound: &pb.NodeMessage_HolderProbe{Key: []byte(m.Key), Ticket: m.Ticket, Shared: m.Shared}}

	case locks.SlotsRequest:
		out.Body = &pb.NodeMessage_SlotsRequest{SlotsRequest: fromSlots(m.Name, m.ID, locks.SlotSet{})}
	case locks.SlotsHeld:
		out.Body = &pb.NodeMessage_SlotsHeld{SlotsHeld: fromSlots(m.Name, m.ID, m.Slots)}
	case locks.SlotWait:
		out.Body = &pb.NodeMessage_SlotWait{SlotWait: fromSlots(m.Name, m.Stamp, m.Slots)}

	case history.Record:
		out.Body = &pb.NodeMessage_Record{Record: fromRecord(m)}

	case locks.SuccessorRequest:
		out.Body = &pb.NodeMessage_SuccessorRequest{SuccessorRequest: empty}
	case locks.SuccessorOffer:
		out.Body = &pb.NodeMessage_SuccessorOffer_{SuccessorOffer: &pb.NodeMessage_SuccessorOffer{Capacity: uint32(m.Capacity)}}
	case locks.HandoffStart:
		out.Body = &pb.NodeMessage_HandoffStart_{HandoffStart: &pb.NodeMessage_HandoffStart{
			Session: m.Session, Guest: []byte(m.Guest), LeaseLeft: int64(m.LeaseLeft),
		}}
	case locks.HandoffEntry:
		out.Body = &pb.NodeMessage_HandoffEntry_{HandoffEntry: &pb.NodeMessage_HandoffEntry{
			Id: m.ID, Key: []byte(m.Key), Mode: uint32(m.Mode), Fence: m.Fence, Age: int64(m.Age), Note: []byte(m.Note),
			Caller: m.Caller, Within: m.Within, Purpose: uint32(m.Purpose),
		}}
	case locks.HandoffKey:
		out.Body = &pb.NodeMessage_HandoffKey_{HandoffKey: &pb.NodeMessage_HandoffKey{Key: []byte(m.Key)}}
	case locks.HandoffEnd:
		out.Body = &pb.NodeMessage_HandoffEnd{HandoffEnd: empty}
	case locks.HandoffAck:
		out.Body = &pb.NodeMessage_HandoffAck_{HandoffAck: &pb.NodeMessage_HandoffAck{Count: uint32(m.Count)}}
	default:
		panic(fmt.Sprintf("codec: the node message %T has no encoding", m))
	}
	return out
}

func (c *checker) decodeNodeMessage(data []byte) wire.NodeMessage {
	var in pb.NodeMessage
	c.require(unmarshal(data, MaxBatchSize, &in) == nil, "not protobuf")
	switch body := in.Body.(type) {
	case *pb.NodeMessage_Ask_:
		return queries.Ask{ID: body.Ask.Id, Question: c.question(body.Ask)}
	case *pb.NodeMessage_Subscribe_:
		return queries.Subscribe{ID: body.Subscribe.Id, Key: c.lockKey(body.Subscribe.Key), Known: body.Subscribe.Known}
	case *pb.NodeMessage_Unsubscribe_:
		return queries.Unsubscribe{ID: body.Unsubscribe.Id, Key: c.lockKey(body.Unsubscribe.Key)}
	case *pb.NodeMessage_Part_:
		return queries.Part{ID: body.Part.Id, Item: c.item(body.Part)}
	case *pb.NodeMessage_End_:
		m := body.End
		c.require(m.Basis <= uint32(algo.Custody), "unknown basis")
		parties := algo.Parties{Named: algo.Set(m.Named), Basis: algo.Basis(m.Basis)}
		return queries.End{ID: m.Id, Truncated: m.Truncated, Version: m.Version, Parties: parties}

	case *pb.NodeMessage_Copy_:
		return c.windowCopy(body.Copy)
	case *pb.NodeMessage_SetOwner_:
		m := body.SetOwner
		return windows.SetOwner{Node: c.optionalNodeName(m.Node), Guest: c.optionalNodeName(m.Guest), Note: c.lockNote(m.Note)}
	case *pb.NodeMessage_Summary_:
		return c.summary(body.Summary)
	case *pb.NodeMessage_Complete_:
		return windows.Complete{Forgotten: clampAge(body.Complete.Forgotten)}
	case *pb.NodeMessage_Flush:
		return windows.Flush{}
	case *pb.NodeMessage_Stored:
		return windows.Stored{}
	case *pb.NodeMessage_Leaving:
		return windows.Leaving{}
	case *pb.NodeMessage_HolderProbe_:
		return locks.HolderProbe{Key: c.lockKey(body.HolderProbe.Key), Ticket: body.HolderProbe.Ticket, Shared: body.HolderProbe.Shared}
	case *pb.NodeMessage_HolderFound:
		return locks.HolderFound{Key: c.lockKey(body.HolderFound.Key), Ticket: body.HolderFound.Ticket, Shared: body.HolderFound.Shared}

	case *pb.NodeMessage_SlotsRequest:
		return locks.SlotsRequest{Name: c.lockKey(body.SlotsRequest.Name), ID: body.SlotsRequest.Id}
	case *pb.NodeMessage_SlotsHeld:
		m := body.SlotsHeld
		return locks.SlotsHeld{Name: c.lockKey(m.Name), ID: m.Id, Slots: c.slotSet(m.Slots)}
	case *pb.NodeMessage_SlotWait:
		m := body.SlotWait
		return locks.SlotWait{Name: c.lockKey(m.Name), Stamp: m.Id, Slots: c.slotSet(m.Slots)}

	case *pb.NodeMessage_Record:
		return c.record(body.Record)

	case *pb.NodeMessage_SuccessorRequest:
		return locks.SuccessorRequest{}
	case *pb.NodeMessage_SuccessorOffer_:
		return locks.SuccessorOffer{Capacity: c.smallCount(body.SuccessorOffer.Capacity)}
	case *pb.NodeMessage_HandoffStart_:
		m := body.HandoffStart
		return locks.HandoffStart{Session: m.Session, Guest: c.optionalNodeName(m.Guest), LeaseLeft: clampAge(m.LeaseLeft)}
	case *pb.NodeMessage_HandoffEntry_:
		m := body.HandoffEntry
		return locks.HandoffEntry{
			ID: m.Id, Key: c.lockKey(m.Key), Mode: c.claimMode(m.Mode), Fence: m.Fence, Age: clampAge(m.Age), Note: c.lockNote(m.Note),
			Caller: m.Caller, Within: m.Within, Purpose: c.purpose(m.Purpose),
		}
	case *pb.NodeMessage_HandoffKey_:
		return locks.HandoffKey{Key: c.lockKey(body.HandoffKey.Key)}
	case *pb.NodeMessage_HandoffEnd:
		return locks.HandoffEnd{}
	case *pb.NodeMessage_HandoffAck_:
		return locks.HandoffAck{Count: c.smallCount(body.HandoffAck.Count)}
	}
	c.require(false, "a node message is of no known type")
	return nil
}

func fromQuestion(id uint64, question queries.Question) *pb.NodeMessage_Ask {
	out := &pb.NodeMessage_Ask{Id: id}
	switch q := question.(type) {
	case locks.ListQuestion:
		out.Question = &pb.NodeMessage_Ask_List{List: &pb.NodeMessage_ListQuestion{Name: []byte(q.Name), Prefix: []byte(q.Prefix)}}
	case locks.ObstacleQuestion:
		out.Question = &pb.NodeMessage_Ask_Obstacle{Obstacle: &pb.NodeMessage_ObstacleQuestion{Name: []byte(q.Name), Semaphore: q.Semaphore}}
	case locks.SummaryQuestion:
		out.Question = &pb.NodeMessage_Ask_Summary{Summary: &pb.SummaryQuestion{Prefix: []byte(q.Prefix)}}
	case locks.DetailQuestion:
		out.Question = &pb.NodeMessage_Ask_Detail{Detail: &pb.DetailQuestion{Subjects: convert(q.Subjects, fromSubject)}}
	case locks.WaitsQuestion:
		out.Question = &pb.NodeMessage_Ask_Waits{Waits: &pb.NodeMessage_WaitsQuestion{UpTo: q.UpTo}}
	case history.UnsentQuestion:
		out.Question = &pb.NodeMessage_Ask_UnsentPrefix{UnsentPrefix: []byte(q.Prefix)}
	case history.PageQuestion:
		out.Question = &pb.NodeMessage_Ask_PageBefore{PageBefore: q.Before}
	case locks.Target:
		out.Question = &pb.NodeMessage_Ask_Evict{Evict: &pb.NodeMessage_Target{Name: []byte(q.Name), Fences: q.Fences, Guest: []byte(q.Guest)}}
	default:
		panic(fmt.Sprintf("codec: the question %T has no encoding", q))
	}
	return out
}

func (c *checker) question(in *pb.NodeMessage_Ask) queries.Question {
	switch q := in.Question.(type) {
	case *pb.NodeMessage_Ask_List:
		return locks.ListQuestion{Name: c.lockKey(q.List.Name), Prefix: c.lockKey(q.List.Prefix)}
	case *pb.NodeMessage_Ask_Obstacle:
		return locks.ObstacleQuestion{Name: c.lockKey(q.Obstacle.Name), Semaphore: q.Obstacle.Semaphore}
	case *pb.NodeMessage_Ask_Summary:
		return locks.SummaryQuestion{Prefix: c.lockKey(q.Summary.Prefix)}
	case *pb.NodeMessage_Ask_Detail:
		return c.detailQuestion(q.Detail)
	case *pb.NodeMessage_Ask_Waits:
		return locks.WaitsQuestion{UpTo: q.Waits.UpTo}
	case *pb.NodeMessage_Ask_UnsentPrefix:
		return history.UnsentQuestion{Prefix: c.lockKey(q.UnsentPrefix)}
	case *pb.NodeMessage_Ask_PageBefore:
		return history.PageQuestion{Before: q.PageBefore}
	case *pb.NodeMessage_Ask_Evict:
		c.require(len(q.Evict.Fences) <= locks.MaxFences, "an eviction has too many fences")
		target := locks.Target{Name: c.lockKey(q.Evict.Name), Guest: c.optionalNodeName(q.Evict.Guest)}
		target.Fences = append(target.Fences, q.Evict.Fences...) // An empty list must be nil.
		return target
	}
	c.require(false, "a question is of no known type")
	return locks.ListQuestion{}
}

func fromItem(id uint64, item queries.Item) *pb.NodeMessage_Part {
	out := &pb.NodeMessage_Part{Id: id}
	switch m := item.(type) {
	case locks.RequestItem:
		out.Item = &pb.NodeMessage_Part_Request{Request: fromRequestItem(m)}
	case locks.ObstacleItem:
		out.Item = &pb.NodeMessage_Part_Obstacle{Obstacle: &pb.NodeMessage_ObstacleItem{Oldest: fromRequestItem(m.Oldest), Count: uint32(m.Count)}}
	case locks.WaitItem:
		out.Item = &pb.NodeMessage_Part_Wait{Wait: &pb.NodeMessage_WaitItem{
			Ticket: m.Ticket, Key: []byte(m.Key), Mode: uint32(m.Mode), Limit: uint32(m.Limit), Nested: m.Nested, Guest: []byte(m.Guest),
		}}
	case locks.KeptItem:
		out.Item = &pb.NodeMessage_Part_Kept{Kept: &pb.NodeMessage_KeptItem{Key: []byte(m.Key), Mode: uint32(m.Mode)}}
	case history.Record:
		out.Item = &pb.NodeMessage_Part_Record{Record: fromRecord(m)}
	case history.Coverage:
		out.Item = &pb.NodeMessage_Part_Coverage{Coverage: fromCoverage(m)}
	case locks.EvictedItem:
		out.Item = &pb.NodeMessage_Part_Evicted{Evicted: &pb.NodeMessage_EvictedItem{Holds: uint32(m.Holds)}}
	default:
		out.Item = &pb.NodeMessage_Part_Overview{Overview: fromOverviewItem(m)}
	}
	return out
}

func (c *checker) item(in *pb.NodeMessage_Part) queries.Item {
	switch item := in.Item.(type) {
	case *pb.NodeMessage_Part_Request:
		return c.requestItem(item.Request)
	case *pb.NodeMessage_Part_Obstacle:
		m := item.Obstacle
		c.require(m.Count >= 1 && m.Count <= locks.MaxObstacles, "a count of obstacles is out of range")
		return locks.ObstacleItem{Oldest: c.requestItem(m.Oldest), Count: int(m.Count)}
	case *pb.NodeMessage_Part_Overview:
		return c.overviewItem(item.Overview)
	case *pb.NodeMessage_Part_Wait:
		m := item.Wait
		c.require(m.Limit <= locks.MaxLimit, "a semaphore's limit is too large")
		return locks.WaitItem{
			Ticket: m.Ticket, Key: c.lockKey(m.Key), Mode: c.claimMode(m.Mode), Limit: int(m.Limit), Nested: m.Nested,
			Guest: c.optionalNodeName(m.Guest),
		}
	case *pb.NodeMessage_Part_Kept:
		return locks.KeptItem{Key: c.lockKey(item.Kept.Key), Mode: c.claimMode(item.Kept.Mode)}
	case *pb.NodeMessage_Part_Record:
		return c.record(item.Record)
	case *pb.NodeMessage_Part_Coverage:
		return toCoverage(item.Coverage)
	case *pb.NodeMessage_Part_Evicted:
		return locks.EvictedItem{Holds: c.smallCount(item.Evicted.Holds)}
	}
	c.require(false, "an item is of no known type")
	return locks.EvictedItem{}
}

func fromRequestItem(m locks.RequestItem) *pb.NodeMessage_RequestItem {
	return &pb.NodeMessage_RequestItem{
		Key: []byte(m.Key), Mode: uint32(m.Mode), State: uint32(m.State), Age: int64(m.Age), Fence: m.Fence,
		Guest: []byte(m.Guest), Note: []byte(m.Note),
	}
}

// requestItem refuses a nil item, which has no mode.
func (c *checker) requestItem(m *pb.NodeMessage_RequestItem) locks.RequestItem {
	c.require(m.GetState() <= uint32(locks.Waits), "unknown state of a request")
	return locks.RequestItem{
		Key: c.lockKey(m.GetKey()), Mode: c.claimMode(m.GetMode()), State: locks.EntryState(m.GetState()), Age: clampAge(m.GetAge()),
		Fence: m.GetFence(), Guest: c.optionalNodeName(m.GetGuest()), Note: c.lockNote(m.GetNote()),
	}
}

func (c *checker) windowCopy(m *pb.NodeMessage_Copy) windows.Copy {
	c.require(m.Caller != 0, "a window has no caller")
	c.require(m.Flags <= uint32(windows.AllFlags), "a window has unknown flags")
	c.require(m.Length >= 0 && m.Length <= int64(wire.MaxWindow), "a window's length is out of range")
	return windows.Copy{
		Name: c.lockKey(m.Name), Caller: m.Caller, Fence: m.Fence, Flags: windows.Flags(m.Flags),
		Length: time.Duration(m.Length), Age: clampAge(m.Age), PriorAge: clampAge(m.PriorAge),
	}
}

func fromSummary(s windows.Summary) *pb.NodeMessage_Summary {
	out := &pb.NodeMessage_Summary{SizeBefore: uint32(s.Before.Size), ReadyBefore: s.Before.Ready}
	if s.Digests != [windows.Buckets]uint64{} {
		out.Digests = s.Digests[:]
	}
	return out
}

func (c *checker) summary(m *pb.NodeMessage_Summary) windows.Summary {
	c.require(len(m.Digests) == 0 || len(m.Digests) == windows.Buckets, "a summary has the wrong number of digests")
	c.require(m.SizeBefore <= algo.MaxMembers, "a summary's view is too large")
	s := windows.Summary{Before: windows.PreviousView{Size: int(m.SizeBefore), Ready: m.ReadyBefore}}
	copy(s.Digests[:], m.Digests)
	return s
}

func fromSlots(name string, id uint64, slots locks.SlotSet) *pb.NodeMessage_Slots {
	words := slots[:]
	for len(words) > 0 && words[len(words)-1] == 0 {
		words = words[:len(words)-1]
	}
	return &pb.NodeMessage_Slots{Name: []byte(name), Id: id, Slots: words}
}

func (c *checker) slotSet(words []uint64) (slots locks.SlotSet) {
	c.require(len(words) <= len(slots), "a semaphore has too many slots")
	copy(slots[:], words)
	return slots
}

func (c *checker) lockKey(key []byte) string {
	c.require(len(key) <= wire.MaxWireName, "a lock name is too long")
	return string(key)
}

func (c *checker) lockNote(note []byte) string {
	c.require(len(note) <= wire.MaxNote, "a note is too long")
	return string(note)
}

func (c *checker) optionalNodeName(name []byte) string {
	c.require(len(name) <= wire.MaxNodeName, "a node's name is too long")
	return string(name)
}

func (c *checker) claimMode(n uint32) algo.Mode {
	c.require(n == uint32(algo.Shared) || n == uint32(algo.Exclusive), "unknown mode")
	return algo.Mode(n)
}

// smallCount checks a count that must fit in an int on every platform.
func (c *checker) smallCount(n uint32) int {
	c.require(n <= math.MaxInt32, "a counter is out of range")
	return int(n)
}

// clampAge accepts any age, because a member may pass on one that a guest has given it.
func clampAge(nanoseconds int64) time.Duration {
	return min(max(time.Duration(nanoseconds), 0), maxAge)
}
