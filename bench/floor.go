//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const (
	echoSize   = 48      // About that of a lock message.
	echoWindow = 1 << 20 // Fixed, as peerlock's is, or gRPC would ping after each message.
)

// floor times bare, unencrypted round trips between processes, as a lower bound. A new name costs the ring a round trip
// with one peer, and Ricart-Agrawala a round trip with both.
func (b *bench) floor(ctx context.Context) error {
	t := table{{"round trip", "one peer", "two peers at once"}}
	for _, title := range []string{"TCP", "gRPC stream"} {
		err := withCluster(ctx, contender{title: title}, shape{size: 3}, func(c *cluster) (err error) {
			for i := range c.clients {
				if c.clients[i], err = spawn(c.ctx); err != nil {
					return err
				}
			}
			echo := Echo{GRPC: title != "TCP", Duration: b.duration / 4}
			for _, peer := range c.clients[1:] {
				addr, err := call[string](peer, "ServeEcho", echo)
				if err != nil {
					return err
				}
				echo.Addrs = append(echo.Addrs, addr)
				var times series
				for range b.rounds {
					took, err := call[time.Duration](c.clients[0], "TimeEcho", echo)
					if err != nil {
						return err
					}
					times = append(times, took.Seconds())
				}
				t.put(title, times.spread(seconds))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	t.print(b.out, fmt.Sprintf("The floor, with no lock and no encryption. Medians of %d means, with the range.", b.rounds))
	return nil
}

// An Echo describes a run of round trips.
type Echo struct {
	GRPC     bool
	Addrs    []string
	Duration time.Duration
}

// ServeEcho sends back whatever comes, for the rest of the process's life.
func (w *Worker) ServeEcho(echo Echo, addr *string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	*addr = listener.Addr().String()
	if echo.GRPC {
		server := grpc.NewServer(grpc.UnknownServiceHandler(echoStream),
			grpc.StaticStreamWindowSize(echoWindow), grpc.StaticConnWindowSize(echoWindow))
		go func() { _ = server.Serve(listener) }()
		return nil
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.Copy(conn, io.TeeReader(conn, io.Discard)) // The tee keeps Copy from splicing.
			_ = conn.Close()
		}
	}()
	return nil
}

func echoStream(_ any, stream grpc.ServerStream) error {
	for {
		var message wrapperspb.BytesValue
		if err := stream.RecvMsg(&message); err != nil {
			return err
		}
		if err := stream.SendMsg(&message); err != nil {
			return err
		}
	}
}

// An echoLink is the caller's end of an echo.
type echoLink struct {
	io.Closer
	send, receive func() error
}

func dialEcho(addr string, byGRPC bool) (echoLink, error) {
	data := make([]byte, echoSize)
	if !byGRPC {
		conn, err := net.Dial("tcp", addr)
		return echoLink{
			Closer:  conn,
			send:    func() error { _, err := conn.Write(data); return err },
			receive: func() error { _, err := io.ReadFull(conn, data); return err },
		}, err
	}
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(echoWindow), grpc.WithStaticConnWindowSize(echoWindow))
	if err != nil {
		return echoLink{}, err
	}
	stream, err := conn.NewStream(context.Background(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/bench/Echo")
	return echoLink{
		Closer:  conn,
		send:    func() error { return stream.SendMsg(wrapperspb.Bytes(data)) },
		receive: func() error { return stream.RecvMsg(new(wrapperspb.BytesValue)) },
	}, err
}

// TimeEcho reports the mean time that it takes to ask every address and hear from all.
func (w *Worker) TimeEcho(echo Echo, mean *time.Duration) error {
	var sends, receives []func() error
	for _, addr := range echo.Addrs {
		link, err := dialEcho(addr, echo.GRPC)
		if err != nil {
			return err
		}
		defer link.Close()
		sends, receives = append(sends, link.send), append(receives, link.receive)
	}
	steps, trips, start := slices.Concat(sends, receives), 0, time.Now()
	for ; trips == 0 || time.Since(start) < echo.Duration; trips++ {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
	}
	*mean = time.Since(start) / time.Duration(trips)
	return nil
}
