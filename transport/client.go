package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// ErrConnectionRefused matches, with errors.Is, the error of a dial to a port on which nothing listens. It does so on
// every system. It does not match if the machine is silent, or if a node answers and rejects the client.
var ErrConnectionRefused = errors.New("connection refused")

// A vacantError is a fault that matches ErrConnectionRefused, and keeps its own text.
type vacantError struct{ wire.Fault }

func (e vacantError) Unwrap() []error { return []error{e.Fault, ErrConnectionRefused} }

// Dial connects to the node at addr as a client, which is not a member and does not listen. The address may be in any
// form that a user may write. Dial returns once the node has accepted the client, or with an error that gives the cause
// and the remedy. ctx bounds only that wait. The caller must close the connection.
//
// If nothing listens at addr, the error matches [ErrConnectionRefused].
func Dial(ctx context.Context, cfg Config, addr string) (*grpc.ClientConn, error) {
	dial, err := Dialer(cfg)
	if err != nil {
		return nil, err
	}
	return dial(ctx, addr, nil)
}

// A DialFunc works like [Dial]. If met is not nil, it is called after each successful handshake.
type DialFunc func(ctx context.Context, addr string, met func(Route)) (*grpc.ClientConn, error)

// Dialer checks cfg once, and returns a function that dials with it.
func Dialer(cfg Config) (DialFunc, error) {
	id, err := newIdentity(cfg)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, addr string, met func(Route)) (*grpc.ClientConn, error) {
		return id.dial(ctx, context.Background(), addr, met)
	}, nil
}

// Dial is like the function Dial, with this node's settings. The connection breaks on Close.
func (t *Transport) Dial(ctx context.Context, addr string) (*grpc.ClientConn, error) {
	return t.id.dial(ctx, t.life, addr, nil)
}

func (id *identity) dial(ctx, life context.Context, text string, met func(Route)) (*grpc.ClientConn, error) {
	client, err := id.dialAny(ctx, life, text, met)
	if err != nil {
		return nil, fmt.Errorf("node %q: %w", text, err)
	}
	return client, nil
}

// dialAny tries each address that text resolves to. If all fail, it returns the most informative fault.
func (id *identity) dialAny(ctx, life context.Context, text string, met func(Route)) (*grpc.ClientConn, error) {
	e, err := system.ParseEndpoint(text, DefaultPort)
	if err != nil {
		return nil, err
	}
	if e.Host == "" {
		e.Host = "127.0.0.1"
	}
	addrs, err := e.Resolve(ctx, id.network)
	if err != nil {
		return nil, err
	}
	var worst *wire.Fault
	for _, addr := range addrs {
		if id.loopbackOnly() && !addr.Addr().IsLoopback() {
			return nil, errUnsecured
		}
		client, err := id.client(ctx, life, target{addr: addr.String(), name: e.Host, met: met})
		if err == nil {
			return client, nil
		}
		f := explain(err)
		if ctx.Err() != nil {
			return nil, fmt.Errorf("no answer (%w); check that the node runs, and that no firewall blocks its port", context.Cause(ctx))
		}
		if worst == nil || f.Kind > worst.Kind {
			worst = &f
		}
	}
	if worst.Vacant {
		return nil, vacantError{*worst}
	}
	return nil, *worst
}

// client returns a gRPC client for a node. It makes the first connection itself, because gRPC would hide the cause of a
// failure.
func (id *identity) client(ctx, life context.Context, to target) (*grpc.ClientConn, error) {
	first, err := id.connect(ctx, life, to)
	if err != nil {
		return nil, err
	}
	var used atomic.Bool
	taken := make(chan struct{})
	// These options supply everything that gRPC would otherwise take from its global registries, which the program may
	// have changed.
	direct := manual.NewBuilderWithScheme("peerlock")
	direct.InitialState(resolver.State{Addresses: []resolver.Address{{Addr: to.addr}}})
	client, err := grpc.NewClient("peerlock:///"+to.addr,
		grpc.WithResolvers(direct),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(frameCodec{})),
		experimental.WithBufferPool(buffers),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			if used.Swap(true) {
				return id.connect(ctx, life, to)
			}
			close(taken)
			return first, nil
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // The connection is secured already.
		grpc.WithNoProxy(),
		grpc.WithIdleTimeout(0),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: dialGap, Multiplier: 2, MaxDelay: refusalGap},
			MinConnectTimeout: id.handshakeLimit(),
		}),
		grpc.WithStaticStreamWindowSize(flowWindow),
		grpc.WithStaticConnWindowSize(flowWindow),
		grpc.WithMaxHeaderListSize(maxHeaderSize),
	)
	if err != nil {
		_ = first.Close()
		return nil, err
	}
	client.Connect()
	<-taken // From here on, closing the client closes the connection.
	return client, nil
}
