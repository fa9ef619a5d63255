package service

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/wire"
)

// forwardTimeout is how long another member has to answer a call that is forwarded to it.
const forwardTimeout = 2 * time.Second

// An evictor carries out an operator's eviction. Only the member that has a hold can end it. The evictor asks the members of
// the view through the lock machine. It calls a single node directly, since that node may have left the view.
type evictor struct{ node *driver.Member }

// evictMember ends the holds of another member. If that member does not answer, it waits for the cluster to drop it.
func (e evictor) evictMember(ctx context.Context, name string) (*admin.EvictResponse, error) {
	response, err := e.forward(ctx, name)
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

// evictLocal ends all the holds at this member.
func (e evictor) evictLocal() *admin.EvictResponse {
	e.node.Enter()
	defer e.node.Exit()
	return &admin.EvictResponse{Holds: uint64(e.node.Core.Locks.Evict(locks.Target{}))}
}

// evictGuest ends the holds of a guest. It asks every member, since a guest may have holds at several.
func (e evictor) evictGuest(ctx context.Context, name string) (*admin.EvictResponse, error) {
	members, targets := e.node.Standing().View.Sorted(), map[string]locks.Target{}
	if name != "" && len(name) <= wire.MaxNodeName { // No guest has any other name.
		for _, member := range members {
			targets[member] = locks.Target{Guest: name}
		}
	}
	holds, silent, err := e.node.EvictAt(ctx, targets)
	switch {
	case err != nil:
		return nil, statusOf(err)
	case len(silent) > 0:
		return nil, status.Errorf(codes.Aborted, "no member is called %.128q; %d holds of such a guest were ended, but %q did not answer; try again", name, holds, silent)
	case holds == 0:
		return nil, status.Errorf(codes.NotFound, "no node is called %.128q, nor does such a guest hold anything; the members are %q", name, members)
	}
	return &admin.EvictResponse{Holds: uint64(holds)}, nil
}

// evictName ends the holds of a name, at whichever members have them. Unless fences is nil, it ends only the holds with those.
func (e evictor) evictName(ctx context.Context, name string, fences []int64) (*admin.EvictResponse, error) {
	// Each member is told the fences, or it might end the hold of whoever was granted the name next.
	found, err := e.node.Search(ctx, name, &locks.Query{Thorough: true})
	if err != nil {
		return nil, statusOf(err)
	}
	targets := map[string]locks.Target{}
	for _, entry := range found.Entries {
		if !slices.Contains(e.node.Standing().View.Sorted(), entry.Node) { // A window outlasts the member that opened it.
			entry.Node = e.node.Name
		}
		if entry.Fence != 0 && (fences == nil || slices.Contains(fences, entry.Fence)) {
			targets[entry.Node] = locks.Target{Name: name, Fences: append(targets[entry.Node].Fences, entry.Fence)}
		}
	}
	holds, silent, err := e.node.EvictAt(ctx, targets)
	switch silent = append(silent, found.Silent...); {
	case err != nil:
		return nil, statusOf(err)
	case len(silent) > 0 && (holds == 0 || fences == nil):
		return nil, status.Errorf(codes.Aborted, "%d holds were ended, but %q did not answer and may have more; try again, or evict the whole node", holds, silent)
	case found.Cut:
		return nil, status.Errorf(codes.Aborted, "%d holds were ended, but the lock has more callers than can be listed; try again", holds)
	}
	return &admin.EvictResponse{Holds: uint64(holds)}, nil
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

// forward asks another node to end all of its holds.
func (e evictor) forward(ctx context.Context, name string) (*admin.EvictResponse, error) {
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
	return admin.NewAdminClient(conn).Evict(ctx, &admin.EvictRequest{Node: []byte(name), Local: true})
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
