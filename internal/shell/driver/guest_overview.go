package driver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/transport"
)

const (
	// overviewTimeout is how long a guest waits for a member to gather an overview.
	overviewTimeout = 2*locks.OverviewTimeout + time.Second
	// adminIdleTime is how long a guest keeps a connection for overviews that it does not use.
	adminIdleTime = 10 * time.Second
	// hostCheckInterval is how often a guest that wants an overview looks whether it has a new host.
	hostCheckInterval = 50 * time.Millisecond
)

// Overview has the guest's host gather an overview, and returns it with the host's status as JSON. It follows the guest
// to another host. A host that cannot grant still answers.
func (g *guestRole) Overview(ctx context.Context, prefix string) (*locks.Overview, []byte, error) {
	limited, cancel := context.WithTimeout(ctx, overviewTimeout)
	defer cancel()
	problem := ""
	for {
		if addr := g.overviewAddr(); addr != "" {
			response, err := g.askHost(limited, addr, prefix)
			if err == nil {
				g.lastOverview.Store(&addr)
				overview, err := codec.DecodeOverview(response.GetOverview())
				return overview, response.GetStatus(), err
			}
			g.lastOverview.Store(nil)
			problem = fmt.Sprintf("the member at %s gives no overview: %s", addr, status.Convert(err).Message())
		}
		select {
		case <-time.After(hostCheckInterval):
			continue
		case <-g.closing:
			return nil, nil, ErrClosed
		case <-limited.Done():
		}
		switch {
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case problem == "" || g.lacksHost():
			return nil, nil, g.NoQuorum()
		}
		return nil, nil, fmt.Errorf("%s; try again", problem)
	}
}

// overviewAddr returns whom to ask for an overview, or "". A guest whose host cannot grant tries the members in turn. Each
// has a picture of its own, so the overviews keep to one member for as long as that one answers.
func (g *guestRole) overviewAddr() string {
	if last := g.lastOverview.Load(); last != nil && g.lacksHost() {
		return *last
	}
	return g.hostAddr()
}

// hostAddr returns the address at which the guest's host answers, or "".
func (g *guestRole) hostAddr() string {
	peers := g.Report().Peers
	if i := slices.IndexFunc(peers, func(p wire.PeerReport) bool { return p.Heard }); i >= 0 {
		return peers[i].Addr
	}
	return ""
}

// askHost calls the member at addr. It gives up early if the guest has found another host that can grant.
func (g *guestRole) askHost(ctx context.Context, addr, prefix string) (*admin.OverviewResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		defer cancel()
		for moved := false; !moved && !g.Closing(); {
			select {
			case <-ctx.Done():
				return
			case <-time.After(hostCheckInterval):
			}
			host := g.hostAddr()
			moved = host != "" && host != addr && !g.lacksHost()
		}
	})
	conn, err := g.admin.connect(ctx, addr)
	if err != nil {
		return nil, err
	}
	const statusAllowance = 1 << 20
	request := &admin.OverviewRequest{Prefix: []byte(prefix)}
	response, err := admin.NewAdminClient(conn).Overview(ctx, request, grpc.MaxCallRecvMsgSize(codec.MaxOverviewSize+statusAllowance))
	if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded { // The connection may be dead.
		g.admin.drop(addr, conn)
	}
	return response, err
}

// adminConns are a guest's connections to the Admin service of members. Each is closed when it has been idle for a while.
type adminConns struct {
	dial transport.DialFunc

	mu     sync.Mutex
	byAddr map[string]*adminConn // byAddr is nil once the guest has stopped.
}

type adminConn struct {
	*grpc.ClientConn
	idle *time.Timer
}

// connect returns a connection that stays open for at least adminIdleTime, unless the guest stops.
func (a *adminConns) connect(ctx context.Context, addr string) (*grpc.ClientConn, error) {
	a.mu.Lock()
	c := a.byAddr[addr]
	usable := c != nil && c.idle.Reset(adminIdleTime)
	a.mu.Unlock()
	if usable {
		return c.ClientConn, nil
	}
	conn, err := a.dial(ctx, addr, nil)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch other := a.byAddr[addr]; {
	case a.byAddr == nil:
		_ = conn.Close()
		return nil, ErrClosed
	case other != nil && other != c: // Another call has connected meanwhile.
		_ = conn.Close()
		return other.ClientConn, nil
	}
	a.byAddr[addr] = &adminConn{conn, time.AfterFunc(adminIdleTime, func() { a.drop(addr, conn) })}
	return conn, nil
}

func (a *adminConns) drop(addr string, conn *grpc.ClientConn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c := a.byAddr[addr]; c != nil && c.ClientConn == conn {
		c.idle.Stop()
		delete(a.byAddr, addr)
	}
	_ = conn.Close()
}

func (a *adminConns) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.byAddr {
		c.idle.Stop()
		_ = c.Close()
	}
	a.byAddr = nil
}
