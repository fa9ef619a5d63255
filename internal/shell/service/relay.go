package service

import (
	"context"
	"errors"
	"io"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
)

// relay copies a guest's line to its host at addr and back, until either end hangs up. First is sent before the rest.
func (s *server) relay(guest pb.Host_VisitServer, addr string, first guests.Ask) error {
	if err := s.relays.take(); err != nil {
		return err
	}
	defer s.relays.leave()
	ctx, cancel := context.WithCancel(guest.Context())
	defer cancel()
	conn, err := s.node.Dial(ctx, addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	host, err := pb.NewHostClient(conn).Visit(ctx)
	if err != nil {
		return err
	}
	s.node.Go(func() {
		for ask, err := codec.FromAsk(first), error(nil); err == nil; ask, err = guest.Recv() {
			if host.Send(ask) != nil {
				return // The host's last News may still be unread, so Recv is left to end the line.
			}
		}
		cancel()
	})
	for {
		news, err := host.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := guest.Send(news); err != nil {
			return err
		}
	}
}
