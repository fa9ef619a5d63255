package service

import (
	"context"
	"sync"

	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/transport"
)

// A relayPool lets relayed connections share the gRPC connections to their hosts. Otherwise each would cost two members
// a handshake, and a place among the connections of their peers.
type relayPool struct {
	dial  func(ctx context.Context, addr string) (*grpc.ClientConn, error)
	spawn func(func()) // spawn runs a function on a goroutine.

	mu   sync.Mutex
	open map[string]*sharedConn // open has, for each address, the connection that takes the next stream.
}

// A sharedConn is a connection that lasts for as long as it has users.
type sharedConn struct {
	dialled chan struct{} // dialled is closed once conn or err is set.
	conn    *grpc.ClientConn
	err     error

	users int                // users is guarded by the pool's mutex.
	close context.CancelFunc // close ends the dial or the connection.
}

// acquire returns a connection to addr that has capacity for one more stream. The caller must call release when the stream
// has ended, even after an error. It says whether the host has been heard on the stream.
func (p *relayPool) acquire(ctx context.Context, addr string) (conn *grpc.ClientConn, release func(healthy bool), err error) {
	p.mu.Lock()
	c := p.open[addr]
	if c == nil || c.users == transport.MaxStreams {
		c = p.start(addr)
		p.open[addr] = c
	}
	c.users++
	p.mu.Unlock()
	release = func(healthy bool) { p.release(addr, c, healthy) }
	select {
	case <-c.dialled:
		return c.conn, release, c.err
	case <-ctx.Done():
		return nil, release, ctx.Err()
	}
}

func (p *relayPool) start(addr string) *sharedConn {
	ctx, cancel := context.WithCancel(context.Background())
	c := &sharedConn{dialled: make(chan struct{}), close: cancel}
	p.spawn(func() {
		c.conn, c.err = p.dial(ctx, addr)
		if close(c.dialled); c.err == nil {
			<-ctx.Done()
			_ = c.conn.Close()
		}
	})
	return c
}

// release ends one use of c. A connection that may be dead takes no further streams.
func (p *relayPool) release(addr string, c *sharedConn, healthy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.users--; c.users == 0 {
		c.close()
	}
	if p.open[addr] == c && (c.users == 0 || !healthy) {
		delete(p.open, addr)
	}
}
