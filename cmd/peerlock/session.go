package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/host/clock"
	"github.com/peerlock/peerlock/internal/wire"
)

// A session is the conversation with a node about one lock. Its owner never blocks on the network:
// it selects on news and on pace, and passes what comes to hear and renew.
type session struct {
	clock *clock.Clock
	news  chan news
	pace  *time.Ticker
	out   chan *admin.HoldRequest
	stop  context.CancelFunc

	heard    wire.Time     // When the node last spoke.
	why      string        // Why it cannot grant, at that time.
	fence    int64         // Zero until the grant.
	lease    time.Duration // That of the node, at the grant.
	deadline deadline
	ended    error // Why no more promises will come.
	closed   bool  // The stream is over.
}

type news struct {
	response *admin.HoldResponse
	err      error
}

const (
	waitingPace    = 250 * time.Millisecond
	renewalsALease = 20
)

// openSession asks for a lock. The session's goroutines end with release.
func openSession(ctx context.Context, node admin.AdminClient, acquire *admin.Acquire) *session {
	ctx, stop := context.WithCancel(ctx)
	s := &session{
		stop:  stop,
		clock: clock.New(),
		news:  make(chan news),
		pace:  time.NewTicker(waitingPace),
		out:   make(chan *admin.HoldRequest, 1),
	}
	s.renew() // At once, so that a wait shorter than waitingPace can tell a taken lock from a silent node.
	go s.converse(ctx, node, acquire)
	return s
}

func (s *session) converse(ctx context.Context, node admin.AdminClient, acquire *admin.Acquire) {
	tell := func(response *admin.HoldResponse, err error) {
		select {
		case s.news <- news{response, err}:
		case <-ctx.Done():
		}
	}
	stream, err := node.Hold(ctx)
	if err != nil {
		tell(nil, err)
		return
	}
	go func() {
		_ = stream.Send(&admin.HoldRequest{Step: &admin.HoldRequest_Acquire{Acquire: acquire}})
		for {
			select {
			case request := <-s.out:
				_ = stream.Send(request) // Recv reports why a stream broke.
			case <-ctx.Done():
				return
			}
		}
	}()
	for err == nil {
		var response *admin.HoldResponse
		response, err = stream.Recv()
		tell(response, err)
	}
}

// renew asks for a promise, unless the last request has yet to leave.
func (s *session) renew() {
	renew := &admin.Renew{Sent: int64(s.clock.Now())}
	select {
	case s.out <- &admin.HoldRequest{Step: &admin.HoldRequest_Renew{Renew: renew}}:
	default:
	}
}

func (s *session) hear(n news) {
	if n.err != nil {
		s.closed = true
		s.end(n.err)
		return
	}
	s.heard = s.clock.Now()
	switch step := n.response.GetStep().(type) {
	case *admin.HoldResponse_Waiting:
		s.why = string(step.Waiting.GetWhy())
	case *admin.HoldResponse_Granted:
		s.fence, s.lease = step.Granted.GetFence(), time.Duration(step.Granted.GetLease())
		s.setPace(step.Granted.GetLease())
		s.renew()
	case *admin.HoldResponse_Promise:
		s.deadline.extend(step.Promise)
		s.setPace(step.Promise.GetLease())
	case *admin.HoldResponse_Ended:
		s.end(errors.New(string(step.Ended.GetWhy())))
	}
}

func (s *session) setPace(lease int64) {
	s.pace.Reset(min(max(time.Duration(lease), wire.MinLease)/renewalsALease, waitingPace))
}

// end records the first reason for which the hold is over.
func (s *session) end(why error) {
	if s.ended == nil {
		s.ended = why
	}
}

// certain reports whether there is time to go on working, and ends the session once there is none.
func (s *session) certain() bool {
	if s.clock.Now() >= s.deadline.term() {
		s.end(fmt.Errorf("the node did not renew it in time (it last spoke %s ago)", brief(s.clock.Now()-s.heard)))
	}
	return s.ended == nil
}

// release tells the node that the command is dead, and waits for it to hang up. That is of little
// use once the promises have run out, except that one may still be on its way.
func (s *session) release() {
	defer s.stop()
	release := &admin.HoldRequest{Step: &admin.HoldRequest_Release{Release: &admin.Release{}}}
	patience := time.After(min(max(s.deadline.safe-s.clock.Now(), waitingPace), answerTimeout))
	for out := s.out; !s.closed; {
		select {
		case out <- release:
			out = nil
		case n := <-s.news:
			s.hear(n)
		case <-patience:
			return
		}
	}
}

// reason says why a session ended.
func reason(err error) string {
	if _, broke := status.FromError(err); broke {
		return "the connection to the node broke"
	}
	return err.Error()
}
