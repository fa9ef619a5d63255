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
		Lease: int64(v.Lease), Wait: int64(v.Wait), Base: v.Base,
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
		Algorithm: c.algorithm(v.Algorithm), Lease: c.lease(v.Lease), Wait: c.lease(v.Wait), Base: c.fence(v.Base),
	}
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
	return &pb.Proposal{View: fromView(p.View), Consent: uint64(p.Consent)}
}

func (c *checker) proposal(p *pb.Proposal) *wire.Proposal {
	if p == nil {
		return nil
	}
	c.require(p.View != nil, "a proposal has no view")
	return &wire.Proposal{View: c.view(p.View), Consent: algo.Set(p.Consent)}
}

func fromPast(p wire.Past) *pb.Past {
	out := &pb.Past{Base: p.Base, Floor: p.Floor}
	for _, name := range p.Names {
		out.Names = append(out.Names, []byte(name))
	}
	return out
}

func (c *checker) past(p *pb.Past) wire.Past {
	c.require(len(p.GetNames()) <= wire.MaxPeers, "too many remembered names")
	out := wire.Past{Base: c.fence(p.GetBase()), Floor: c.fence(p.GetFloor())}
	for i := 0; i < len(p.GetNames()) && c.err == nil; i++ {
		out.Names = append(out.Names, c.name(p.Names[i]))
	}
	return out
}
