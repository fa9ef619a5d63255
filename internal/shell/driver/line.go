package driver

import (
	"context"
	"errors"

	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
)

// A line is a guest's connection to a member, with a goroutine for each direction.
type line struct {
	due    background.Signal
	hangUp context.CancelFunc
}

// Open, Wake and HangUp are a guests.Network. They are called within a step.
func (g *guest) Open(l *guests.Line) {
	ctx, cancel := context.WithCancel(g.life)
	due := background.NewSignal()
	g.lines[l] = &line{due: due, hangUp: cancel}
	g.running.Go(func() {
		defer cancel()
		fault := faultOf(g.visit(ctx, l, due))
		g.Enter()
		g.machine.Broke(l, fault)
		g.Exit()
	})
}

func (g *guest) Wake(l *guests.Line) { g.lines[l].due.Notify() }

func (g *guest) HangUp(l *guests.Line) {
	g.lines[l].hangUp()
	delete(g.lines, l)
}

// visit connects, and passes on News until the line breaks.
func (g *guest) visit(ctx context.Context, l *guests.Line, due background.Signal) error {
	conn, err := g.dial(ctx, l.Addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	stream, err := pb.NewHostClient(conn).Visit(ctx)
	if err != nil {
		return err
	}
	g.running.Go(func() { g.ask(l, stream, due) })
	for {
		in, err := stream.Recv()
		if err != nil {
			return err
		}
		news, err := codec.ToNews(in)
		if err != nil {
			return err
		}
		g.Enter()
		g.machine.Receive(l, news)
		g.Exit()
	}
}

// ask sends until the line breaks. Recv says why it has.
func (g *guest) ask(l *guests.Line, stream pb.Host_VisitClient, due background.Signal) {
	for {
		g.Enter()
		a, ok := g.machine.Pull(l)
		g.Exit()
		if ok && stream.Send(codec.FromAsk(a)) != nil {
			return
		}
		select {
		case <-due:
		case <-stream.Context().Done():
			return
		}
	}
}

func faultOf(err error) wire.Fault {
	if fault, ok := errors.AsType[wire.Fault](err); ok {
		return fault
	}
	if _, rpc := status.FromError(err); rpc {
		return wire.Fault{Detail: "the connection broke"}
	}
	return wire.Fault{Detail: err.Error()}
}
