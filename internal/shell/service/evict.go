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
	"github.com/peerlock/peerlock/internal/shell/driver"
)

// forwardTimeout is how long another member has to answer a call that is forwarded to it.
const forwardTimeout = 2 * time.Second

// An evictor carries out an operator's eviction. Only the member that has a hold can end it, so the evictor finds those
// members and calls each of them.
type evictor struct{ node *driver.Member }

// evictMember ends the holds of another member. If that member does not answer, it waits for the cluster to drop it.
func (e evictor) evictMember(ctx context.Context, name string) (*admin.EvictResponse, error) {
	response, err := e.forward(ctx, name, func(ctx context.Context, member admin.AdminClient) (*admin.EvictResponse, error) {
		return member.Evict(ctx, &admin.EvictRequest{Node: []byte(name), Local: true})
	})
	if err == nil {
		return response, nil
	}
	if e.awaitDrop(ctx, name) {
		return &admin.EvictResponse{Dropped: true}, nil
	}
	why := e.node.Report().Why
	if why == "" {
		why = "other members still hear it, so ask one of them, or stop its process"
	}
	return nil, status.Errorf(codes.Aborted, "%q does not answer (%s) and has not been dropped: %s", name, status.Convert(err).Message(), why)
}

// evictLocal ends the holds at this member that match the target.
func (e evictor) evictLocal(target locks.Target) *admin.EvictResponse {
	e.node.Enter()
	count := e.node.Core.Locks.Evict(target)
	e.node.Exit()
	if count > 0 || target.Guest == "" {
		e.node.Noise.Write(zap.WarnLevel, "evicted by an operator", zap.Int("holds", count), zap.String("lock", target.Name), zap.String("guest", target.Guest))
	}
	return &admin.EvictResponse{Holds: uint64(count)}
}

// evictGuest ends the holds of a guest. It asks every member, since a guest may have holds at several.
func (e evictor) evictGuest(ctx context.Context, name string) (*admin.EvictResponse, error) {
	members, requests := e.node.Standing().View.Sorted(), map[string]*admin.EvictHoldsRequest{}
	if name != "" {
		for _, member := range members {
			requests[member] = &admin.EvictHoldsRequest{Guest: []byte(name), Local: true}
		}
	}
	holds, silent := e.callEach(ctx, requests)
	switch {
	case len(silent) > 0:
		return nil, status.Errorf(codes.Aborted, "no member is called %.128q; %d holds of such a guest were ended, but %q did not answer; try again", name, holds, silent)
	case holds == 0:
		return nil, status.Errorf(codes.NotFound, "no node is called %.128q, nor does such a guest hold anything; the members are %q", name, members)
	}
	return &admin.EvictResponse{Holds: holds}, nil
}

// evictName ends the holds of target.Name that match the target, at whichever members have them.
func (e evictor) evictName(ctx context.Context, target locks.Target) (*admin.EvictResponse, error) {
	// Each member is told the fences, or it might end the hold of whoever was granted the name next.
	found, err := e.node.Search(ctx, target.Name, &locks.Query{Thorough: true})
	if err != nil {
		return nil, statusOf(err)
	}
	requests := map[string]*admin.EvictHoldsRequest{}
	for _, entry := range found.Entries {
		if !slices.Contains(e.node.Standing().View.Sorted(), entry.Node) { // A window outlasts the member that opened it.
			entry.Node = e.node.Name
		}
		if entry.Fence != 0 && (target.Fences == nil || slices.Contains(target.Fences, entry.Fence)) {
			requests[entry.Node] = &admin.EvictHoldsRequest{
				Name: []byte(target.Name), Fences: append(requests[entry.Node].GetFences(), entry.Fence), Guest: []byte(target.Guest), Local: true,
			}
		}
	}
	holds, silent := e.callEach(ctx, requests)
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

// callEach sends each member its request, all at once. It returns how many holds ended, and who did not answer.
func (e evictor) callEach(ctx context.Context, requests map[string]*admin.EvictHoldsRequest) (holds uint64, silent []string) {
	members := slices.Sorted(maps.Keys(requests))
	responses, errs := make([]*admin.EvictResponse, len(members)), make([]error, len(members))
	var calls sync.WaitGroup
	for i, name := range members {
		if name == e.node.Name {
			responses[i] = e.evictLocal(targetOf(requests[name]))
			continue
		}
		calls.Go(func() {
			responses[i], errs[i] = e.forward(ctx, name, func(ctx context.Context, member admin.AdminClient) (*admin.EvictResponse, error) {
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
func (e evictor) addrOf(name string) (addr string) {
	for _, p := range e.node.Report().Peers {
		if p.Name == name && name != "" && (addr == "" || p.Member) {
			addr = p.Addr
		}
	}
	return addr
}

// forward makes a call to another node.
func (e evictor) forward(ctx context.Context, name string, call func(context.Context, admin.AdminClient) (*admin.EvictResponse, error)) (*admin.EvictResponse, error) {
	addr := e.addrOf(name)
	if addr == "" {
		return nil, status.Error(codes.NotFound, "its address is not known")
	}
	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	conn, err := e.node.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return call(ctx, admin.NewAdminClient(conn))
}

// awaitDrop waits up to three leases for this node to have a lease in a view without the named member, and reports
// whether it did.
func (e evictor) awaitDrop(ctx context.Context, name string) bool {
	view := e.node.Standing().View
	if view == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 3*view.Lease)
	defer cancel()
	for {
		if now := e.node.Standing(); e.node.Now() < now.Notice && !slices.Contains(now.View.Sorted(), name) {
			return true
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return false
		}
	}
}
