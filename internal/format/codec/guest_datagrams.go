package codec

import (
	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxGuestDatagramSize has room for a renewal with guests.MaxEnded IDs, and fits in one packet.
const maxGuestDatagramSize = 1100

// EncodePing returns the bytes of a guest's datagram.
func EncodePing(p guests.Ping) []byte {
	return marshal(&pb.GuestPing{Session: p.Session, Sent: int64(p.Sent)})
}

// DecodePing checks and decodes a guest's datagram.
func DecodePing(data []byte) (guests.Ping, error) {
	var in pb.GuestPing
	c := checker{err: unmarshal(data, maxGuestDatagramSize, &in)}
	p := guests.Ping{Session: in.Session, Sent: c.span(in.Sent)}
	if c.err != nil {
		return guests.Ping{}, c.err
	}
	return p, nil
}

// EncodeRenewal returns the bytes of a host's datagram.
func EncodeRenewal(r guests.Renewal) []byte {
	return marshal(&pb.HostRenewal{Session: r.Session, Echo: int64(r.Echo), GuestLease: int64(r.GuestLease), Ended: r.Ended})
}

// DecodeRenewal checks and decodes a host's datagram.
func DecodeRenewal(data []byte) (guests.Renewal, error) {
	var in pb.HostRenewal
	c := checker{err: unmarshal(data, maxGuestDatagramSize, &in)}
	r := guests.Renewal{Session: in.Session, Echo: c.span(in.Echo), GuestLease: c.span(in.GuestLease), Ended: in.Ended}
	c.require(r.GuestLease <= wire.MaxLease, "a guest lease is too long")
	if c.require(len(r.Ended) <= guests.MaxEnded, "too many ended holds"); c.err != nil {
		return guests.Renewal{}, c.err
	}
	return r, nil
}
