package codec

import (
	"errors"

	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// EncodeControl returns m as a pb.Control.
func EncodeControl(m wire.Control) []byte {
	return marshal(&pb.Control{
		Kind: uint32(m.Kind), Ack: m.Ack, From: fromStatus(m.From), View: fromView(m.View),
		Echo:   &pb.Echo{Boot: m.Echo.Boot, Sent: int64(m.Echo.Sent), To: []byte(m.Echo.To)},
		Ballot: m.Ballot, Prior: m.Prior, Proposal: fromProposal(m.Proposal), Serial: m.Serial,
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

// DecodeDatagram reads a pb.Control that has come as a datagram.
func DecodeDatagram(data []byte) (wire.Control, error) {
	m, err := DecodeControl(data)
	if err == nil && !m.IsDatagram() {
		return wire.Control{}, errors.New("a datagram has no serial number")
	}
	return m, err
}

func decodeControl(data []byte, from *wire.Status) (wire.Control, error) {
	var in pb.Control
	if err := unmarshal(data, MaxControlSize, &in); err != nil {
		return wire.Control{}, err
	}
	var c checker
	c.require(in.Kind >= uint32(wire.Ping) && in.Kind <= uint32(wire.Vote), "unknown kind of control")
	if in.From != nil || from == nil {
		from = c.status(in.From)
	}
	m := wire.Control{
		Kind: wire.ControlKind(in.Kind), Ack: in.Ack, From: from, View: c.view(in.View),
		Echo: c.echo(in.Echo), Ballot: c.count(in.Ballot), Prior: c.count(in.Prior), Proposal: c.proposal(in.Proposal),
		Serial: in.Serial,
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
