package codec

import (
	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

func fromRecord(r history.Record) *pb.HistoryRecord {
	return &pb.HistoryRecord{
		Type: uint32(r.Type), Name: []byte(r.Name), Node: []byte(r.Node), Id: r.ID,
		Host: []byte(r.Host), Note: []byte(r.Note), Behind: []byte(r.Behind), Purpose: uint32(r.Purpose),
		Owner: r.Owner, Moves: r.Moves, Stage: uint32(r.Stage), Reason: uint32(r.Reason), Failure: uint32(r.Failure),
		Age: int64(r.Age), Waited: int64(r.Waited), Held: int64(r.Held),
	}
}

func (c *checker) record(in *pb.HistoryRecord) history.Record {
	c.require(in.Type <= uint32(history.Leave), "unknown type of a record")
	c.require(in.Stage <= uint32(history.Confirmed), "unknown stage of a record")
	c.require(in.Failure <= uint32(history.Denied), "unknown failure of a wait")
	return history.Record{
		Key:  history.Key{Type: history.Type(in.Type), Name: c.lockKey(in.Name), Node: c.optionalNodeName(in.Node), ID: in.Id},
		Host: c.optionalNodeName(in.Host), Note: c.lockNote(in.Note), Behind: c.optionalNodeName(in.Behind), Purpose: c.purpose(in.Purpose),
		Owner: in.Owner, Moves: in.Moves, Stage: history.Stage(in.Stage), Reason: c.lossReason(in.Reason), Failure: history.Failure(in.Failure),
		Age: clampAge(in.Age), Waited: clampAge(in.Waited), Held: clampAge(in.Held),
	}
}

func (c *checker) purpose(n uint32) wire.Purpose {
	c.require(n <= uint32(wire.ForOnce), "unknown purpose")
	return wire.Purpose(n)
}

func fromCoverage(c history.Coverage) *pb.HistoryCoverage {
	return &pb.HistoryCoverage{Began: int64(c.Began), Thinned: int64(c.Thinned), Complete: c.Complete}
}

func toCoverage(in *pb.HistoryCoverage) history.Coverage {
	return history.Coverage{Began: clampAge(in.GetBegan()), Thinned: clampAge(in.GetThinned()), Complete: in.GetComplete()}
}

func fromHistory(r *history.Result) *pb.HistoryResult {
	if r == nil {
		return nil
	}
	return &pb.HistoryResult{Coverage: fromCoverage(r.Coverage), Records: convert(r.Records, fromRecord)}
}

func (c *checker) history(in *pb.HistoryResult) *history.Result {
	if in == nil {
		return nil
	}
	return &history.Result{Coverage: toCoverage(in.Coverage), Records: convert(in.Records, c.record)}
}
