package codec

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

func fromStatus(s *wire.Status) *pb.Status {
	if s == nil {
		return nil
	}
	return &pb.Status{
		Member: fromMember(s.Member), Boot: s.Boot, Version: s.Version, Phase: uint32(s.Phase),
		Cluster: s.View.Cluster, Epoch: s.View.Epoch, Hears: s.Hears,
		Expect: uint32(s.Expect), Algorithm: uint32(s.Algorithm), Lease: int64(s.Lease), Roster: fromRoster(s.Roster),
		Memory: fromMemory(s.Memory), Disk: uint32(s.Disk),
		Leased: s.Leased, Stranded: s.Stranded, Counts: s.Counts, Retiring: s.Retiring, Closing: s.Closing,
		WantsView: s.WantsView, Accuses: uint64(s.Accuses),
		Willing: s.Willing, Clock: s.Clock, GaveUp: s.GaveUp, Recovery: s.Recovery,
	}
}

func (c *checker) status(s *pb.Status) *wire.Status {
	if s == nil {
		c.require(false, "the sender's status is missing")
		return nil
	}
	out := &wire.Status{
		Member: c.member(s.Member), Boot: s.Boot, Version: s.Version, Phase: c.phase(s.Phase),
		View: wire.ViewID{Cluster: s.Cluster, Epoch: c.count(s.Epoch)}, Hears: s.Hears,
		Expect: int(s.Expect), Algorithm: c.algorithm(s.Algorithm), Lease: c.lease(s.Lease), Roster: c.roster(s.Roster),
		Memory: c.memory(s.Memory), Disk: wire.DiskState(s.Disk),
		Leased: s.Leased, Stranded: s.Stranded, Counts: s.Counts, Retiring: s.Retiring, Closing: s.Closing,
		WantsView: s.WantsView, Accuses: algo.Set(s.Accuses),
		Willing: s.Willing, Clock: c.fence(s.Clock), GaveUp: s.GaveUp, Recovery: s.Recovery,
	}
	c.require(len(s.Hears) <= wire.MaxPeers, "the sender hears too many peers")
	c.require(s.Expect <= algo.MaxMembers, "the sender expects too many members")
	c.require(s.Disk <= uint32(wire.CannotSave), "unknown state of a disk")
	c.require(out.Phase == wire.Free || s.Cluster != 0, "the sender names no cluster")
	c.require(out.Phase != wire.Joined || s.Epoch != 0, "the sender names no view")
	return out
}

func fromRoster(r *wire.RosterStatus) *pb.RosterStatus {
	if r == nil {
		return nil
	}
	out := &pb.RosterStatus{Listed: r.Listed, Turn: r.Turn, Unlisted: r.Unlisted, Complete: r.Complete, Problem: []byte(r.Problem)}
	for _, instance := range r.Silent {
		out.Silent = append(out.Silent, &pb.RosterStatus_Instance{Addr: []byte(instance.Addr), Label: []byte(instance.Label)})
	}
	return out
}

func (c *checker) roster(r *pb.RosterStatus) *wire.RosterStatus {
	if r == nil {
		return nil
	}
	c.require(len(r.Unlisted) <= wire.MaxPeers+1 && len(r.Silent) <= wire.MaxSilent, "too many instances of a roster")
	out := &wire.RosterStatus{Listed: r.Listed, Turn: c.count(r.Turn), Unlisted: r.Unlisted, Complete: r.Complete, Problem: c.rosterText(r.Problem)}
	for i := 0; i < len(r.Silent) && c.err == nil; i++ {
		out.Silent = append(out.Silent, wire.Instance{Addr: c.rosterText(r.Silent[i].Addr), Label: c.rosterText(r.Silent[i].Label)})
	}
	return out
}

func (c *checker) rosterText(text []byte) string {
	c.require(len(text) <= wire.MaxRosterText, "a text about a roster is too long")
	return string(text)
}
