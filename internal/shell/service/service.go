// Package service has the two gRPC services that a member offers to clients. Admin answers the peerlock command, and
// Host carries the connections of guests. The transport has authenticated every caller.
package service

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/shell/driver"
)

// maxAdminCalls is how many calls of the Admin service a member serves at once.
const maxAdminCalls = 64

// An API gives the answers that package mutex puts together.
type API struct {
	Status  func() ([]byte, error) // Status returns the member's mutex.Status as JSON.
	History func(context.Context, *admin.HistoryRequest) (*admin.HistoryResponse, error)
}

// Register adds the services of a member.
func Register(to grpc.ServiceRegistrar, m *driver.Member, api API) {
	admin.RegisterAdminServer(to, &adminServer{node: m, api: api, calls: make(limiter, maxAdminCalls), evictor: evictor{m}})
	pool := &relayPool{dial: m.Dial, spawn: m.Go, open: map[string]*sharedConn{}}
	pb.RegisterHostServer(to, &hostServer{node: m, relays: make(limiter, guests.MaxGuests), pool: pool})
}

// A limiter bounds how many calls run at once. It refuses a call beyond its capacity, and never makes one wait.
type limiter chan struct{}

func (l limiter) acquire() error {
	select {
	case l <- struct{}{}:
		return nil
	default:
		return status.Errorf(codes.ResourceExhausted, "the node serves %d such clients already; try again, or ask another member", cap(l))
	}
}

func (l limiter) release() { <-l }
