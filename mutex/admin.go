package mutex

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/format/admin"
)

// Limits on what clients can ask of a node.
const (
	maxAdminCalls  = 64      // Calls at once, other than holds.
	maxClientHolds = 1024    // Clients that hold or wait at once.
	maxListing     = 2 << 20 // Bytes in a list of claims.

	forwardTimeout = 2 * time.Second
)

// adminServer answers the peerlock command. The transport has authenticated its callers.
type adminServer struct {
	admin.UnimplementedAdminServer
	node         *Node
	calls, holds seats
}

func (n *Node) registerAdmin(server grpc.ServiceRegistrar) {
	admin.RegisterAdminServer(server, &adminServer{node: n, calls: make(seats, maxAdminCalls), holds: make(seats, maxClientHolds)})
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
	switch {
	case errors.Is(err, ErrLocked):
		code = codes.AlreadyExists
	case errors.Is(err, ErrNoQuorum), errors.Is(err, ErrClosed):
		code = codes.Aborted
	}
	return status.Error(code, strings.TrimPrefix(err.Error(), "peerlock: "))
}

func (s *adminServer) Status(context.Context, *admin.StatusRequest) (*admin.StatusResponse, error) {
	if err := s.calls.take(); err != nil {
		return nil, err
	}
	defer s.calls.leave()
	text, err := json.Marshal(s.node.Status())
	return &admin.StatusResponse{Json: text}, err
}

func (s *adminServer) Locks(ctx context.Context, request *admin.LocksRequest) (*admin.LocksResponse, error) {
	if err := s.calls.take(); err != nil {
		return nil, err
	}
	defer s.calls.leave()
	name := string(request.GetName())
	if err := checkName(name); err != nil && name != "" {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	found, err := s.node.Inspect(ctx, name)
	if err != nil {
		return nil, refusal(err)
	}
	response := &admin.LocksResponse{Silent: asBytes(found.Silent), Truncated: found.Truncated}
	size, now := 0, time.Now()
	for _, c := range found.Claims {
		const overhead = 64
		if size += len(c.Name) + len(c.Node) + overhead; size > maxListing {
			response.Truncated = true
			break
		}
		response.Claims = append(response.Claims, &admin.Claim{
			Name: []byte(c.Name), Node: []byte(c.Node), State: c.State, Shared: c.Shared, Semaphore: c.Semaphore,
			Fence: c.Fence, Age: int64(now.Sub(c.Since)),
		})
	}
	return response, nil
}

func (s *adminServer) Evict(ctx context.Context, request *admin.EvictRequest) (*admin.EvictResponse, error) {
	if err := s.calls.take(); err != nil {
		return nil, err
	}
	defer s.calls.leave()
	n, name := s.node, string(request.GetNode())
	if name == n.name {
		n.enter()
		count := n.locks.Evict()
		n.exit()
		n.noise.Write(zap.WarnLevel, "evicted by an operator", zap.Int("holds", count))
		return &admin.EvictResponse{Holds: uint64(count)}, nil
	}
	if request.GetLocal() {
		return nil, status.Errorf(codes.NotFound, "its address now belongs to %q", n.name)
	}

	known := n.Status()
	addr := ""
	for _, p := range known.Peers {
		if p.Name == name && name != "" && (addr == "" || p.Member) {
			addr = p.Addr
		}
	}
	if addr == "" {
		return nil, status.Errorf(codes.NotFound, "no node is called %.128q; the members are %q", name, known.Members)
	}
	response, err := s.forwardEvict(ctx, addr, name)
	if err == nil {
		return response, nil
	}
	if n.awaitDrop(ctx, name, 3*known.Lease) {
		return &admin.EvictResponse{Dropped: true}, nil
	}
	why := n.Status().Why
	if why == "" {
		why = "other members still hear it, so ask one of them, or stop its process"
	}
	return nil, status.Errorf(codes.Aborted, "%q does not answer (%s) and has not been dropped: %s", name, status.Convert(err).Message(), why)
}

func (s *adminServer) forwardEvict(ctx context.Context, addr, name string) (*admin.EvictResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	conn, err := s.node.transport.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return admin.NewAdminClient(conn).Evict(ctx, &admin.EvictRequest{Node: []byte(name), Local: true})
}

// awaitDrop reports whether this node comes to hold a lease in a view without the named one.
func (n *Node) awaitDrop(ctx context.Context, name string, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if s := n.Status(); s.Ready && !slices.Contains(s.Members, name) {
			return true
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return false
		}
	}
}

func (s *adminServer) Recover(ctx context.Context, request *admin.RecoverRequest) (*admin.RecoverResponse, error) {
	if err := s.calls.take(); err != nil {
		return nil, err
	}
	defer s.calls.leave()
	// The operator may have taken a long time to answer.
	for _, name := range s.node.Status().Missing {
		if !slices.ContainsFunc(request.GetMissing(), func(given []byte) bool { return string(given) == name }) {
			return nil, status.Errorf(codes.FailedPrecondition, "%q has gone missing too, so nothing was changed; look again", name)
		}
	}
	if err := s.node.Recover(ctx); err != nil {
		return nil, refusal(err)
	}
	return &admin.RecoverResponse{Members: asBytes(s.node.Members())}, nil
}

func asBytes(names []string) [][]byte {
	all := make([][]byte, len(names))
	for i, name := range names {
		all[i] = []byte(name)
	}
	return all
}
