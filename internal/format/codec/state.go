package codec

import (
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// EncodeState returns s as a pb.State.
func EncodeState(s wire.State) []byte {
	return marshal(&pb.State{
		Name: []byte(s.Name), Incarnation: s.Incarnation, Phase: uint32(s.Phase), Vote: s.Vote,
		View: fromView(s.View), Past: fromPast(s.Past),
		Promised: s.Promised, Ballot: s.Ballot, Accepted: fromProposal(s.Accepted),
	})
}

// DecodeState reads a pb.State.
func DecodeState(data []byte) (wire.State, error) {
	var in pb.State
	if err := unmarshal(data, MaxStateSize, &in); err != nil {
		return wire.State{}, err
	}
	var c checker
	s := wire.State{
		Name: c.name(in.Name), Incarnation: in.Incarnation, Phase: c.phase(in.Phase), Vote: in.Vote,
		View: c.view(in.View), Past: c.past(in.Past),
		Promised: c.count(in.Promised), Ballot: c.count(in.Ballot), Accepted: c.proposal(in.Accepted),
	}
	c.require(s.Incarnation != 0, "the incarnation is missing")
	c.require(s.Phase != wire.Voted || s.Vote != 0, "the vote is missing")
	c.require(s.Phase != wire.Joined || s.View != nil && s.View.Index(s.Incarnation) >= 0, "the node is not in its view")
	c.require((s.Ballot == 0) == (s.Accepted == nil), "a ballot and its proposal must come together")
	if c.err != nil {
		return wire.State{}, c.err
	}
	return s, nil
}
