package service

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/admin"
)

const forwardTimeout = 2 * time.Second

func (s *server) Evict(ctx context.Context, request *admin.EvictRequest) (*admin.EvictResponse, error) {
	if err := s.calls.take(); err != nil {
		return nil, err
	}
	defer s.calls.leave()
	n, name := s.node, string(request.GetNode())
	if name == n.Name {
		return s.evictHere(locks.Target{}), nil
	}
	if request.GetLocal() {
		return nil, status.Errorf(codes.NotFound, "its address now belongs to %q", n.Name)
	}

	if s.addrOf(name) == "" {
		return s.evictGuest(ctx, name)
	}
	response, err := s.forward(ctx, name, func(ctx context.Context, member admin.AdminClient) (*admin.EvictResponse, error) {
		return member.Evict(ctx, &admin.EvictRequest{Node: []byte(name), Local: true})
	})
	if err == nil {
		return response, nil
	}
	if s.awaitDrop(ctx, name) {
		return &admin.EvictResponse{Dropped: true}, nil
	}
	why := n.Report().Why
	if why == "" {
		why = "other members still hear it, so ask one of them, or stop its process"
	}
	return nil, status.Errorf(codes.Aborted, "%q does not answer (%s) and has not been dropped: %s", name, status.Convert(err).Message(), why)
}

func (s *server) evictHere(target locks.Target) *admin.EvictResponse {
	s.node.Enter()
	count := s.node.Core.Locks.EvictOnly(target)
	s.node.Exit()
	if count > 0 || target.Guest == "" {
		s.node.Noise.Write(zap.WarnLevel, "evicted by an operator", zap.Int("holds", count), zap.String("lock", target.Name), zap.String("guest", target.Guest))
	}
	return &admin.EvictResponse{Holds: uint64(count)}
}

// evictGuest asks every member, since a guest may have holds at several.
func (s *server) evictGuest(ctx context.Context, name string) (*admin.EvictResponse, error) {
	members, requests := s.node.Standing().View.Sorted(), map[string]*admin.EvictHoldsRequest{}
	if name != "" {
		for _, member := range members {
			requests[member] = &admin.EvictHoldsRequest{Guest: []byte(name), Local: true}
		}
	}
	holds, silent := s.scatter(ctx, requests)
	switch {
	case len(silent) > 0:
		return nil, status.Errorf(codes.Aborted, "no member is called %.128q; %d holds of such a guest were ended, but %q did not answer; try again", name, holds, silent)
	case holds == 0:
		return nil, status.Errorf(codes.NotFound, "no node is called %.128q, nor does such a guest hold anything; the members are %q", name, members)
	}
	return &admin.EvictResponse{Holds: holds}, nil
}

func (s *server) EvictHolds(ctx context.Context, request *admin.EvictHoldsRequest) (*admin.EvictResponse, error) {
	if err := s.calls.take(); err != nil {
		return nil, err
	}
	defer s.calls.leave()
	target := targetOf(request)
	if err := checkName(target.Name); err != nil && (target.Guest == "" || !request.GetLocal()) {
		return nil, err
	}
	if request.GetLocal() {
		return s.evictHere(target), nil
	}

	// Each member is told the fences, or it might end the hold of whoever was granted the name next.
	found, err := s.node.Search(ctx, target.Name, &locks.Query{Thorough: true})
	if err != nil {
		return nil, refusal(err)
	}
	requests := map[string]*admin.EvictHoldsRequest{}
	for _, e := range found.Entries {
		if !slices.Contains(s.node.Standing().View.Sorted(), e.Node) { // A window outlasts the member that opened it.
			e.Node = s.node.Name
		}
		if e.Fence != 0 && (target.Fences == nil || slices.Contains(target.Fences, e.Fence)) {
			requests[e.Node] = &admin.EvictHoldsRequest{
				Name: request.GetName(), Fences: append(requests[e.Node].GetFences(), e.Fence), Guest: request.GetGuest(), Local: true,
			}
		}
	}
	holds, silent := s.scatter(ctx, requests)
	switch silent = append(silent, found.Silent...); {
	case len(silent) > 0 && (holds == 0 || target.Fences == nil):
		return nil, status.Errorf(codes.Aborted, "%d holds were ended, but %q did not answer and may have more; try again, or evict the whole node", holds, silent)
	case found.Cut:
		return nil, status.Errorf(codes.Aborted, "%d holds were ended, but the lock has more callers than can be listed; try again", holds)
	}
	return &admin.EvictResponse{Holds: holds}, nil
}

func targetOf(request *admin.EvictHoldsRequest) locks.Target {
	return locks.Target{Name: string(request.GetName()), Fences: request.GetFences(), Guest: string(request.GetGuest())}
}

// scatter gives each member its request, all at once. It returns how many holds ended, and who did not answer.
func (s *server) scatter(ctx context.Context, requests map[string]*admin.EvictHoldsRequest) (holds uint64, silent []string) {
	members := slices.Sorted(maps.Keys(requests))
	responses, errs := make([]*admin.EvictResponse, len(members)), make([]error, len(members))
	var calls sync.WaitGroup
	for i, name := range members {
		if name == s.node.Name {
			responses[i] = s.evictHere(targetOf(requests[name]))
			continue
		}
		calls.Go(func() {
			responses[i], errs[i] = s.forward(ctx, name, func(ctx context.Context, member admin.AdminClient) (*admin.EvictResponse, error) {
				return member.EvictHolds(ctx, requests[name])
			})
		})
	}
	calls.Wait()
	for i, name := range members {
		if holds += responses[i].GetHolds(); errs[i] != nil {
			silent = append(silent, name)
		}
	}
	return holds, silent
}

// addrOf returns the address of another node, or "".
func (s *server) addrOf(name string) (addr string) {
	for _, p := range s.node.Report().Peers {
		if p.Name == name && name != "" && (addr == "" || p.Member) {
			addr = p.Addr
		}
	}
	return addr
}

// forward makes a call to another node.
func (s *server) forward(ctx context.Context, name string, call func(context.Context, admin.AdminClient) (*admin.EvictResponse, error)) (*admin.EvictResponse, error) {
	addr := s.addrOf(name)
	if addr == "" {
		return nil, status.Error(codes.NotFound, "its address is not known")
	}
	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	conn, err := s.node.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return call(ctx, admin.NewAdminClient(conn))
}

// awaitDrop reports whether this node comes to hold a lease in a view without the named one.
func (s *server) awaitDrop(ctx context.Context, name string) bool {
	view := s.node.Standing().View
	if view == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 3*view.Lease)
	defer cancel()
	for {
		if now := s.node.Standing(); s.node.Now() < now.Notice && !slices.Contains(now.View.Sorted(), name) {
			return true
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return false
		}
	}
}
