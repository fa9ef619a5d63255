package service

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/shell/driver"
)

// A seat is the member's end of one guest's line.
type seat struct {
	guests.Seat
	node *driver.Member
	due  background.Signal
}

func (s *server) newSeat() *seat {
	due := background.NewSignal()
	return &seat{Seat: guests.Seat{Wake: due.Notify}, node: s.node, due: due}
}

// receive returns how long the guest is to wait before it is heard again.
func (s *seat) receive(a guests.Ask) time.Duration {
	s.node.Enter()
	defer s.node.Exit()
	return s.node.Core.Guests.Receive(&s.Seat, a)
}

func (s *seat) pull() (guests.News, bool) {
	s.node.Enter()
	news, ok := s.node.Core.Guests.Pull(&s.Seat)
	ready := s.node.Locks.CanGrant()
	s.node.Exit()
	if ok && !ready && news.Farewell == guests.Stay {
		news.Detail = driver.WhyNot(s.node.Report())
	}
	return news, ok
}

func (s *seat) hangUp() {
	s.node.Enter()
	defer s.node.Exit()
	s.node.Core.Guests.Hangup(&s.Seat)
}

// Visit serves one line. A guest that does not read blocks only this goroutine, and its News does not pile up.
func (s *server) Visit(stream pb.Host_VisitServer) error {
	first, err := nextAsk(stream)
	if err != nil {
		return err
	}
	s.node.Enter()
	addr, onward, elsewhere := s.node.Core.Guests.Relay(first)
	s.node.Exit()
	if elsewhere {
		return s.relay(stream, addr, onward)
	}

	seat, broke := s.newSeat(), make(chan error, 1)
	defer seat.hangUp()
	s.node.Go(func() { broke <- seat.listen(stream, first) })
	for {
		select {
		case <-seat.due:
		case err := <-broke:
			return err
		}
		news, ok := seat.pull()
		if !ok {
			continue
		}
		if err := stream.Send(codec.FromNews(news)); err != nil || news.Farewell != guests.Stay {
			return err
		}
	}
}

// listen gives the host the first Ask, and then each that follows.
func (s *seat) listen(stream pb.Host_VisitServer, ask guests.Ask) (err error) {
	for ; err == nil; ask, err = nextAsk(stream) {
		if pause := s.receive(ask); pause > 0 {
			background.Await(stream.Context().Done(), pause)
		}
	}
	return err
}

func nextAsk(stream pb.Host_VisitServer) (guests.Ask, error) {
	in, err := stream.Recv()
	if err != nil {
		return guests.Ask{}, err
	}
	ask, err := codec.ToAsk(in)
	if err != nil {
		return guests.Ask{}, status.Error(codes.InvalidArgument, err.Error())
	}
	return ask, nil
}
