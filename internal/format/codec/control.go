package codec

import (
	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// EncodeControl returns m as a pb.Control.
func EncodeControl(m wire.Control) []byte {
	return marshal(&pb.Control{
		Kind: uint32(m.Kind), Ack: m.Ack, From: fromStatus(m.From), View: fromView(m.View),
		Echo:   &pb.Echo{Boot: m.Echo.Boot, Sent: int64(m.Echo.Sent), To: []byte(m.Echo.To)},
		Ballot: m.Ballot, Prior: m.Prior, Proposal: fromProposal(m.Proposal),
	})
}

// Controls is one end of a stream of controls. One whose status is that of the control
// before it leaves the status out, which is most of a heartbeat.
type Controls struct{ last *wire.Status }

// Encode returns the next control of a stream. Its status must never be changed.
func (s *Controls) Encode(m wire.Control) []byte {
	if m.From == s.last {
		m.From = nil
	} else {
		s.last = m.From
	}
	return EncodeControl(m)
}

// Decode reads the next control. After a malformed one, which may have had news, it needs a status.
func (s *Controls) Decode(data []byte) (wire.Control, error) {
	m, err := decodeControl(data, s.last)
	s.last = m.From
	return m, err
}

// DecodeControl reads a pb.Control that stands alone.
func DecodeControl(data []byte) (wire.Control, error) { return decodeControl(data, nil) }

func decodeControl(data []byte, from *wire.Status) (wire.Control, error) {
	var in pb.Control
	if err := unmarshal(data, MaxControlSize, &in); err != nil {
		return wire.Control{}, err
	}
	var c checker
	c.require(in.Kind >= uint32(wire.Ping) && in.Kind <= uint32(wire.Ailing), "unknown kind of control")
	if in.From != nil || from == nil {
		from = c.status(in.From)
	}
	m := wire.Control{
		Kind: wire.ControlKind(in.Kind), Ack: in.Ack, From: from, View: c.view(in.View),
		Echo: c.echo(in.Echo), Ballot: c.count(in.Ballot), Prior: c.count(in.Prior), Proposal: c.proposal(in.Proposal),
	}
	agrees := m.Kind == wire.Prepare || m.Kind == wire.Accept
	c.require(m.Proposal != nil || !agrees && m.Kind != wire.Form, "the proposal is missing")
	c.require(m.Ballot != 0 || !agrees, "the ballot is missing")
	if c.err != nil {
		return wire.Control{}, c.err
	}
	return m, nil
}

func (c *checker) echo(e *pb.Echo) wire.Echo {
	out := wire.Echo{Boot: e.GetBoot(), Sent: wire.Time(c.count(uint64(e.GetSent())))}
	if len(e.GetTo()) > 0 {
		out.To = c.addr(e.To)
	}
	return out
}

func fromStatus(s *wire.Status) *pb.Status {
	if s == nil {
		return nil
	}
	return &pb.Status{
		Member: fromMember(s.Member), Boot: s.Boot, Version: s.Version, Phase: uint32(s.Phase),
		Cluster: s.View.Cluster, Epoch: s.View.Epoch, Past: fromPast(s.Past), Hears: s.Hears,
		Expect: uint32(s.Expect), Algorithm: uint32(s.Algorithm), Lease: int64(s.Lease),
		Leased: s.Leased, Stranded: s.Stranded, Closing: s.Closing, WantsView: s.WantsView, Willing: s.Willing,
		Accuses: uint64(s.Accuses), Recovery: s.Recovery, Restarting: s.Restarting, Unlisted: s.Unlisted, Roster: s.Roster,
	}
}

func (c *checker) status(s *pb.Status) *wire.Status {
	if s == nil {
		c.require(false, "the sender's status is missing")
		return nil
	}
	out := &wire.Status{
		Member: c.member(s.Member), Boot: s.Boot, Version: s.Version, Phase: c.phase(s.Phase),
		View: wire.ViewID{Cluster: s.Cluster, Epoch: c.count(s.Epoch)}, Past: c.past(s.Past), Hears: s.Hears,
		Expect: int(s.Expect), Algorithm: c.algorithm(s.Algorithm), Lease: c.lease(s.Lease),
		Leased: s.Leased, Stranded: s.Stranded, Closing: s.Closing, WantsView: s.WantsView, Willing: s.Willing,
		Accuses: algo.Set(s.Accuses), Recovery: s.Recovery, Restarting: s.Restarting, Unlisted: s.Unlisted, Roster: s.Roster,
	}
	c.require(len(s.Hears) <= wire.MaxPeers, "the sender hears too many peers")
	c.require(s.Expect <= algo.MaxMembers, "the sender expects too many members")
	c.require(out.Phase == wire.Free || s.Cluster != 0, "the sender names no cluster")
	c.require(out.Phase != wire.Joined || s.Epoch != 0, "the sender names no view")
	return out
}
