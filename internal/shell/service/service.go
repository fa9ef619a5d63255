// Package service is what a member offers to those who are none: the calls of the peerlock command, and the
// lines of guests. The transport has authenticated them.
package service

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/wire"
)

// Limits on what clients can ask of a node.
const (
	maxAdminCalls = 64      // Calls at once, other than the sessions of guests.
	maxListing    = 2 << 20 // Bytes in a list of claims.
)

type server struct {
	admin.UnimplementedAdminServer
	pb.UnimplementedHostServer
	node          *driver.Member
	status        func() ([]byte, error)
	calls, relays seats
}

// Register adds the services of a member. Status returns its mutex.Status as JSON.
func Register(to grpc.ServiceRegistrar, m *driver.Member, status func() ([]byte, error)) {
	s := &server{node: m, status: status, calls: make(seats, maxAdminCalls), relays: make(seats, guests.MaxGuests)}
	admin.RegisterAdminServer(to, s)
	pb.RegisterHostServer(to, s)
}

// seats turns away callers beyond its capacity.
type seats chan struct{}

func (s seats) take() error {
	select {
	case s <- struct{}{}:
		return nil
	default:
		return status.Errorf(codes.ResourceExhausted, "the node serves %d such clients already; try again, or ask another member", cap(s))
	}
}

func (s seats) leave() { <-s }

// refusal gives an error the code by which a client tells its kind. Unavailable is left to gRPC,
// where it means a broken connection.
func refusal(err error) error {
	code := codes.FailedPrecondition
	if errors.Is(err, driver.ErrNoQuorum) || errors.Is(err, driver.ErrClosed) {
		code = codes.Aborted
	}
	return status.Error(code, err.Error())
}

func checkName(name string) error {
	if err := wire.CheckLockName(name); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return nil
}

func (s *server) Status(context.Context, *admin.StatusRequest) (*admin.StatusResponse, error) {
	if err := s.calls.take(); err != nil {
		return nil, err
	}
	defer s.calls.leave()
	text, err := s.status()
	return &admin.StatusResponse{Json: text}, err
}

func (s *server) Locks(ctx context.Context, request *admin.LocksRequest) (*admin.LocksResponse, error) {
	if err := s.calls.take(); err != nil {
		return nil, err
	}
	defer s.calls.leave()
	name := string(request.GetName())
	if err := checkName(name); err != nil && name != "" {
		return nil, err
	}
	prefix := string(request.GetPrefix())
	if len(prefix) > wire.MaxLockName {
		return nil, status.Errorf(codes.InvalidArgument, "the prefix has %d bytes, and no name has more than %d", len(prefix), wire.MaxLockName)
	}
	found, err := s.node.Search(ctx, name, &locks.Query{Prefix: prefix, Thorough: !request.GetHasty()})
	if err != nil {
		return nil, refusal(err)
	}
	report := found.Within(maxListing)
	response := &admin.LocksResponse{Silent: codec.AsBytes(report.Silent), Truncated: report.Cut}
	for _, e := range report.Entries {
		node, host := e.Who()
		response.Claims = append(response.Claims, &admin.Claim{
			Name: []byte(e.Name), Node: []byte(node), Host: []byte(host), Note: []byte(e.Note), State: e.State.String(),
			Shared: e.Mode == algo.Shared, Semaphore: e.Semaphore, Fence: e.Fence, Age: int64(e.For),
		})
	}
	return response, nil
}

func (s *server) Recover(ctx context.Context, request *admin.RecoverRequest) (*admin.RecoverResponse, error) {
	if err := s.calls.take(); err != nil {
		return nil, err
	}
	defer s.calls.leave()
	// The operator may have taken a long time to answer.
	for _, name := range s.node.Report().Missing {
		if !slices.ContainsFunc(request.GetMissing(), func(given []byte) bool { return string(given) == name }) {
			return nil, status.Errorf(codes.FailedPrecondition, "%q has gone missing too, so nothing was changed; look again", name)
		}
	}
	if err := s.node.Recover(ctx); err != nil {
		return nil, refusal(err)
	}
	return &admin.RecoverResponse{Members: codec.AsBytes(s.node.Standing().View.Sorted())}, nil
}
