package codec

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

func fromMember(m wire.Member) *pb.Member {
	return &pb.Member{Name: []byte(m.Name), Incarnation: m.Incarnation, Addr: []byte(m.Addr)}
}

func (c *checker) member(m *pb.Member) wire.Member {
	c.require(m.GetIncarnation() != 0, "a member has no incarnation")
	return wire.Member{Name: c.name(m.GetName()), Incarnation: m.GetIncarnation(), Addr: c.addr(m.GetAddr())}
}

func fromView(v *wire.View) *pb.View {
	if v == nil {
		return nil
	}
	out := &pb.View{
		Cluster: v.Cluster, Epoch: v.Epoch, Algorithm: uint32(v.Algorithm),
		Lease: int64(v.Lease), Wait: int64(v.Wait), Seeds: fromSeeds(v.Seeds), Base: v.Base, Reserved: v.Reserved,
	}
	for _, m := range v.Members {
		out.Members = append(out.Members, fromMember(m))
	}
	return out
}

func (c *checker) view(v *pb.View) *wire.View {
	if v == nil {
		return nil
	}
	c.require(v.Cluster != 0 && v.Epoch != 0, "a view has no id")
	c.require(len(v.Members) > 0 && len(v.Members) <= algo.MaxMembers, "a view has no members or too many")
	c.require(v.Wait >= v.Lease, "a view's wait is shorter than its lease")
	out := &wire.View{
		ViewID:    wire.ViewID{Cluster: v.Cluster, Epoch: c.count(v.Epoch)},
		Algorithm: c.algorithm(v.Algorithm), Lease: c.lease(v.Lease), Wait: c.lease(v.Wait),
		Seeds: c.seeds(v.Seeds), Base: c.fence(v.Base), Reserved: c.fence(v.Reserved),
	}
	c.require(out.Seeds.Chosen() && out.Seeds.Generation != 0, "a view has no list of seeds")
	for i := 0; i < len(v.Members) && c.err == nil; i++ {
		m := c.member(v.Members[i])
		c.require(!slices.ContainsFunc(out.Members, func(other wire.Member) bool {
			return other.Name == m.Name || other.Incarnation == m.Incarnation
		}), "a view lists a member twice")
		out.Members = append(out.Members, m)
	}
	return out
}

func fromProposal(p *wire.Proposal) *pb.Proposal {
	if p == nil {
		return nil
	}
	return &pb.Proposal{View: fromView(p.View), Consent: uint64(p.Consent), Outlast: int64(p.Outlast)}
}

func (c *checker) proposal(p *pb.Proposal) *wire.Proposal {
	if p == nil {
		return nil
	}
	c.require(p.View != nil, "a proposal has no view")
	return &wire.Proposal{View: c.view(p.View), Consent: algo.Set(p.Consent), Outlast: c.optionalLease(p.Outlast)}
}

func fromSeeds(l wire.SeedList) *pb.SeedList {
	return &pb.SeedList{Generation: l.Generation, Version: l.Version, Expect: uint32(l.Expect), Names: fromStrings(l.Names), Joining: []byte(l.Joining)}
}

func (c *checker) seeds(l *pb.SeedList) wire.SeedList {
	c.require(l.GetExpect() <= algo.MaxMembers && len(l.GetNames()) <= algo.MaxMembers, "a list has too many seeds")
	out := wire.SeedList{Generation: c.fence(l.GetGeneration()), Version: c.count(l.GetVersion()), Expect: int(l.GetExpect())}
	for i := 0; i < len(l.GetNames()) && c.err == nil; i++ {
		out.Names = append(out.Names, c.name(l.Names[i]))
		c.require(i == 0 || out.Names[i-1] < out.Names[i], "the seeds of a list are out of order")
	}
	out.Joining = string(l.GetJoining())
	c.require(out.Joining == "" || out.Has(out.Joining), "the seed that joins a list is not in it")
	c.require(len(out.Names) <= out.Expect || out.Migrated(), "a list has more seeds than it expects")
	return out
}

func fromStrings(texts []string) (out [][]byte) {
	for _, text := range texts {
		out = append(out, []byte(text))
	}
	return out
}
