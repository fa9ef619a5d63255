package driver

import (
	"context"
	"errors"

	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/core/guests/guest"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/transport"
)

// A guestNetwork carries a guest's connections over gRPC, with a goroutine for each direction. It implements
// guest.Network, whose methods are called within a step.
type guestNetwork struct {
	ctx     context.Context // Every connection ends with ctx.
	node    *Node
	machine *guest.Machine
	dial    transport.DialFunc
	routes  *guestRoutes
	streams map[*guest.Conn]guestStream // streams is guarded by the node's mutex.
}

// A guestStream controls the goroutines of one connection.
type guestStream struct {
	wake   background.Signal
	cancel context.CancelFunc
}

func (n *guestNetwork) Dial(conn *guest.Conn) {
	ctx, cancel := context.WithCancel(n.ctx)
	wake := background.NewSignal()
	n.streams[conn] = guestStream{wake: wake, cancel: cancel}
	n.node.running.Go(func() {
		defer cancel()
		fault := faultOf(n.run(ctx, conn, wake))
		n.node.Enter()
		n.machine.Disconnected(conn, fault)
		n.node.Exit()
	})
}

func (n *guestNetwork) Wake(conn *guest.Conn) { n.streams[conn].wake.Notify() }

func (n *guestNetwork) Disconnect(conn *guest.Conn) {
	n.streams[conn].cancel()
	delete(n.streams, conn)
}

// run connects, starts the sender, and passes the host's messages to the machine. It returns why the connection ended.
func (n *guestNetwork) run(ctx context.Context, conn *guest.Conn, wake background.Signal) error {
	met := func(route transport.Route) {
		n.node.Enter()
		defer n.node.Exit()
		if conn.Route == nil { // Only the first handshake carries the stream.
			conn.Route = &guestRoute{routes: n.routes, conn: conn, route: route}
		}
	}
	client, err := n.dial(transport.WithProgress(ctx, func(answered bool) { n.progressed(conn, answered) }), conn.Addr, met)
	if err != nil {
		return err
	}
	defer client.Close()
	stream, err := pb.NewHostClient(client).Connect(ctx)
	if err != nil {
		return err
	}
	n.node.running.Go(func() { n.send(conn, stream, wake) })
	for {
		in, err := stream.Recv()
		if err != nil {
			return err
		}
		msg, err := codec.ToHostMessage(in)
		if err != nil {
			return err
		}
		n.node.Enter()
		n.machine.Receive(conn, msg)
		n.node.Exit()
	}
}

func (n *guestNetwork) progressed(conn *guest.Conn, answered bool) {
	n.node.Enter()
	defer n.node.Exit()
	n.machine.Progressed(conn, answered)
}

// send sends the machine's requests until the connection ends. It reports no error, because Recv returns the cause.
func (n *guestNetwork) send(conn *guest.Conn, stream pb.Host_ConnectClient, wake background.Signal) {
	for {
		n.node.Enter()
		req, ok := n.machine.Pull(conn)
		n.node.Exit()
		if ok && stream.Send(codec.FromGuestRequest(req)) != nil {
			return
		}
		select {
		case <-wake:
		case <-stream.Context().Done():
			return
		}
	}
}

func faultOf(err error) wire.Fault {
	if fault, ok := errors.AsType[wire.Fault](err); ok {
		return fault
	}
	if _, isRPC := status.FromError(err); isRPC {
		return wire.Fault{Detail: "the connection broke"}
	}
	return wire.Fault{Detail: err.Error()}
}
