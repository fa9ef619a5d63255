package service

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxListSize bounds the bytes of a list of holds and waits. The rest are left out.
const maxListSize = 2 << 20

// An adminServer answers the calls of the peerlock command, other than run.
type adminServer struct {
	admin.UnimplementedAdminServer
	node    *driver.Member
	api     API
	calls   limiter
	evictor evictor
}

// statusOf gives an error the gRPC code by which a client tells its kind. It never uses Unavailable, by which gRPC
// itself reports a broken connection.
func statusOf(err error) error {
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

// Status returns the member's mutex.Status as JSON.
func (s *adminServer) Status(context.Context, *admin.StatusRequest) (*admin.StatusResponse, error) {
	if err := s.calls.acquire(); err != nil {
		return nil, err
	}
	defer s.calls.release()
	text, err := s.api.Status()
	return &admin.StatusResponse{Json: text}, err
}

// Locks lists the holds and waits of one name, or of all names with a prefix, in the whole cluster.
func (s *adminServer) Locks(ctx context.Context, request *admin.LocksRequest) (*admin.LocksResponse, error) {
	if err := s.calls.acquire(); err != nil {
		return nil, err
	}
	defer s.calls.release()
	name := string(request.GetName())
	if err := checkName(name); err != nil && name != "" {
		return nil, err
	}
	prefix := string(request.GetPrefix())
	if err := wire.CheckPrefix(prefix); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	found, err := s.node.Search(ctx, name, &locks.Query{Prefix: prefix, Thorough: !request.GetHasty()})
	if err != nil {
		return nil, statusOf(err)
	}
	report := found.Truncate(maxListSize)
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

// History lists the cluster's notable events.
func (s *adminServer) History(ctx context.Context, request *admin.HistoryRequest) (*admin.HistoryResponse, error) {
	if err := s.calls.acquire(); err != nil {
		return nil, err
	}
	defer s.calls.release()
	response, err := s.api.History(ctx, request)
	if err != nil {
		return nil, statusOf(err)
	}
	return response, nil
}

// Recover forms the cluster again without the nodes that the operator has declared dead.
func (s *adminServer) Recover(ctx context.Context, request *admin.RecoverRequest) (*admin.RecoverResponse, error) {
	if err := s.calls.acquire(); err != nil {
		return nil, err
	}
	defer s.calls.release()
	// The operator confirmed the list some time ago, and more nodes may have gone missing since.
	for _, name := range s.node.Report().Missing {
		if !slices.ContainsFunc(request.GetMissing(), func(given []byte) bool { return string(given) == name }) {
			return nil, status.Errorf(codes.FailedPrecondition, "%q has gone missing too, so nothing was changed; look again", name)
		}
	}
	if err := s.node.Recover(ctx); err != nil {
		return nil, statusOf(err)
	}
	return &admin.RecoverResponse{Members: codec.AsBytes(s.node.Standing().View.Sorted())}, nil
}

// Evict ends all the holds of a member or a guest.
func (s *adminServer) Evict(ctx context.Context, request *admin.EvictRequest) (*admin.EvictResponse, error) {
	if err := s.calls.acquire(); err != nil {
		return nil, err
	}
	defer s.calls.release()
	switch name := string(request.GetNode()); {
	case name == s.node.Name:
		return s.evictor.evictLocal(), nil
	case request.GetLocal(): // Another member has forwarded the call to an address that is out of date.
		return nil, status.Errorf(codes.NotFound, "its address now belongs to %q", s.node.Name)
	case s.evictor.addrOf(name) == "":
		return s.evictor.evictGuest(ctx, name)
	default:
		return s.evictor.evictMember(ctx, name)
	}
}

// EvictHolds ends holds of one name.
func (s *adminServer) EvictHolds(ctx context.Context, request *admin.EvictHoldsRequest) (*admin.EvictResponse, error) {
	if err := s.calls.acquire(); err != nil {
		return nil, err
	}
	defer s.calls.release()
	name := string(request.GetName())
	if err := checkName(name); err != nil {
		return nil, err
	}
	return s.evictor.evictName(ctx, name, request.GetFences())
}
