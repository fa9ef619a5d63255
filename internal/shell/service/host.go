package service

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/guests/host"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/shell/driver"
)

// A hostServer connects guests' streams to the member's host.Machine, or relays them to another member.
type hostServer struct {
	pb.UnimplementedHostServer
	node   *driver.Member
	relays limiter
	pool   *relayPool
}

// Connect serves one connection of a guest.
func (s *hostServer) Connect(stream pb.Host_ConnectServer) error {
	first, err := nextRequest(stream)
	if err != nil {
		return err
	}
	s.node.Enter()
	addr, onward, elsewhere := s.node.Core.Guests.Relay(first)
	s.node.Exit()
	if elsewhere {
		return s.relay(stream, addr, onward)
	}
	wake := background.NewSignal()
	c := &guestConn{conn: host.Conn{Wake: wake.Notify}, node: s.node, stream: stream, wake: wake}
	return c.serve(first)
}

// A guestConn drives one host.Conn, with a goroutine for each direction.
//
// A message is pulled only when the previous one has been sent. So a guest that does not read blocks one goroutine,
// and no messages pile up for it.
type guestConn struct {
	conn   host.Conn
	node   *driver.Member
	stream pb.Host_ConnectServer
	wake   background.Signal
}

// serve starts the receiver, and sends the host's messages until the connection ends.
func (c *guestConn) serve(first guests.Request) error {
	defer c.disconnected()
	receiveErr := make(chan error, 1)
	c.node.Go(func() { receiveErr <- c.receiveAll(first) })
	for {
		select {
		case <-c.wake:
		case err := <-receiveErr:
			return err
		}
		msg := c.pull()
		if msg == nil {
			continue
		}
		_, last := msg.(*guests.Close)
		if err := c.stream.Send(codec.FromHostMessage(msg)); err != nil || last {
			return err
		}
	}
}

// receiveAll gives the host req, and then each request that follows. It pauses for as long as the host says.
func (c *guestConn) receiveAll(req guests.Request) (err error) {
	for ; err == nil; req, err = nextRequest(c.stream) {
		if pause := c.receive(req); pause > 0 {
			background.Await(c.stream.Context().Done(), pause)
		}
	}
	return err
}

func (c *guestConn) receive(req guests.Request) time.Duration {
	c.node.Enter()
	defer c.node.Exit()
	return c.node.Core.Guests.Receive(&c.conn, req)
}

// pull returns the next message, or nil. If the member cannot grant, it adds the reason to a response. That reason comes
// from membership, which the host.Machine does not see.
func (c *guestConn) pull() guests.HostMessage {
	c.node.Enter()
	msg, canGrant := c.node.Core.Guests.Pull(&c.conn), c.node.Locks.CanGrant()
	c.node.Exit()
	if resp, ok := msg.(*guests.Response); ok && !canGrant {
		resp.Problem = driver.WhyNot(c.node.Report())
	}
	return msg
}

func (c *guestConn) disconnected() {
	c.node.Enter()
	defer c.node.Exit()
	c.node.Core.Guests.Disconnected(&c.conn)
}

func nextRequest(stream pb.Host_ConnectServer) (guests.Request, error) {
	in, err := stream.Recv()
	if err != nil {
		return guests.Request{}, err
	}
	req, err := codec.ToGuestRequest(in)
	if err != nil {
		return guests.Request{}, status.Error(codes.InvalidArgument, err.Error())
	}
	return req, nil
}
