package transport

import (
	"crypto/sha256"
	"errors"
	"io"
	"net"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"

	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/shell/background"
)

func (id *identity) newServer() *grpc.Server {
	return grpc.NewServer(
		grpc.ForceServerCodecV2(frameCodec{}),
		experimental.BufferPool(buffers),
		grpc.StaticStreamWindowSize(flowWindow),
		grpc.StaticConnWindowSize(flowWindow),
		grpc.MaxRecvMsgSize(codec.MaxBatchSize),
		grpc.MaxHeaderListSize(maxHeaderSize),
		grpc.MaxConcurrentStreams(MaxStreams),
		grpc.ConnectionTimeout(id.handshakeLimit()),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: id.idleLimit(), Timeout: id.idleLimit()}),
		grpc.WaitForHandlers(true),
	)
}

// service describes pb.Peer, with handlers that decode through package codec instead of the generated structs.
func (t *Transport) service() *grpc.ServiceDesc {
	return &grpc.ServiceDesc{
		ServiceName: pb.Peer_ServiceDesc.ServiceName,
		Streams: []grpc.StreamDesc{
			{StreamName: "Controls", ClientStreams: true, Handler: func(_ any, stream grpc.ServerStream) error {
				return reader(t, new(codec.Controls).Decode, t.handlers.Control)(nil, stream)
			}},
			{StreamName: "Batches", ClientStreams: true, Handler: reader(t, codec.DecodeBatch, t.handlers.Batch)},
		},
	}
}

// reader returns a stream handler that passes each message to handle. It logs and skips malformed messages.
func reader[M any](t *Transport, decode func([]byte) (M, error), handle func(M)) grpc.StreamHandler {
	return func(_ any, stream grpc.ServerStream) error {
		var f frame
		for {
			if err := stream.RecvMsg(&f); errors.Is(err, io.EOF) {
				return stream.SendMsg(new(pb.End))
			} else if err != nil {
				return err
			}
			if m, err := decode(f.data); err != nil {
				t.log.Write(zap.WarnLevel, "ignored a malformed message from a peer", zap.Error(err))
			} else {
				handle(m)
			}
		}
	}
}

func (t *Transport) accept() {
	for {
		raw, err := t.listener.Accept()
		if err != nil {
			if local, ok := shortage(err); ok {
				t.acceptShortage.note(local)
				err = local
			}
			t.log.Write(zap.WarnLevel, "cannot accept connections", zap.Error(err))
			if !background.Sleep(t.life, dialGap) {
				return
			}
			continue
		}
		c := t.inbound.add(raw)
		t.readers.Go(func() {
			if err := t.serveConn(c); err != nil {
				_ = c.Close()
				t.logRejection(raw.RemoteAddr(), err)
			}
		})
	}
}

// serveConn authenticates a caller, and passes its connection to gRPC or to gossip.
func (t *Transport) serveConn(c *conn) error {
	_ = c.SetDeadline(time.Now().Add(t.id.handshakeLimit()))
	hellos := sha256.New()
	hello, err := readHello(io.TeeReader(c, hellos))
	if err != nil {
		return err
	}
	client := len(hello.Addr) == 0
	if !client && t.id.differsOnlyInVersion(hello) {
		t.handlers.Fault(string(hello.Addr), explain(checkVersion(hello)))
	}
	done, err := t.inbound.beginHandshake(c, client)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(t.id.handshakeLimit()) // The wait for a turn does not count.
	_ = c.SetDeadline(deadline)
	digest, err := t.id.serverHandshake(c, hello, hellos)
	if done(); err != nil {
		return err
	}
	if err := t.inbound.admit(c, client); err != nil {
		if errors.Is(err, errTooManyClients) {
			_, _ = c.Write(fullDigest[:])
		}
		return err
	}
	if _, err := c.Write(append(digest, t.key[:]...)); err != nil {
		return err
	}
	_ = c.SetDeadline(time.Time{})
	if p := t.known(string(hello.Addr)); p != nil {
		p.controls.alive.Notify()
		p.batches.alive.Notify()
	}
	return t.inbound.handOff(c, hello.Gossip, deadline)
}

// logRejection logs a failed handshake. It warns only of faults that an operator can fix, because port probes and scans
// are routine.
func (t *Transport) logRejection(from net.Addr, err error) {
	fields := []zap.Field{zap.Stringer("from", from), zap.Error(err)}
	if _, ok := errors.AsType[*faultError](err); ok {
		t.log.Write(zap.WarnLevel, "refused an inbound connection", fields...)
	} else {
		t.log.Write(zap.DebugLevel, "dropped a connection that did not finish its handshake", fields...)
	}
}
