package service

import (
	"context"
	"errors"
	"io"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
)

// relay connects to the guest's host at addr, sends first, and then copies messages both ways until either end closes (G5).
func (s *hostServer) relay(guest pb.Host_ConnectServer, addr string, first guests.Request) error {
	if err := s.relays.acquire(); err != nil {
		return err
	}
	defer s.relays.release()
	ctx, cancel := context.WithCancel(guest.Context())
	defer cancel()
	heard := false
	conn, release, err := s.pool.acquire(ctx, addr)
	defer func() { release(heard) }()
	if err != nil {
		return err
	}
	host, err := pb.NewHostClient(conn).Connect(ctx)
	if err != nil {
		return err
	}
	s.node.Go(func() {
		for req, err := codec.FromGuestRequest(first), error(nil); err == nil; req, err = guest.Recv() {
			if host.Send(req) != nil {
				return // The host's last message may still be unread, so the loop below ends the connection.
			}
		}
		cancel()
	})
	for {
		msg, err := host.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		heard = true
		if err := guest.Send(msg); err != nil {
			return err
		}
	}
}
