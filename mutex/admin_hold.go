package mutex

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/admin"
)

// A proxy holds a lock for a client in another process.
//
// The client cannot be told of a loss in time, so it is told in advance how long it is safe. The
// lock machine records each such promise, and from then on keeps the name until the promise has run
// out, however the hold ends. Only the client's word that it has stopped frees the name sooner.
type proxy struct {
	node   *Node
	stream admin.Admin_HoldServer
	steps  chan *admin.HoldRequest // Closed when the stream ends.
}

func (s *adminServer) Hold(stream admin.Admin_HoldServer) error {
	if err := s.holds.take(); err != nil {
		return err
	}
	defer s.holds.leave()
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	spec, err := specOf(first.GetAcquire())
	if err != nil {
		return err
	}
	p := &proxy{node: s.node, stream: stream, steps: make(chan *admin.HoldRequest)}
	s.node.running.Go(p.listen)
	hold, err := p.acquire(spec)
	if err != nil {
		return refusal(err)
	}
	defer hold.Unlock()
	return p.keep(hold)
}

func specOf(a *admin.Acquire) (locks.Spec, error) {
	spec := locks.Spec{Name: string(a.GetName()), Try: a.GetTry(), Shared: a.GetShared(), Limit: int(a.GetLimit())}
	switch err := checkName(spec.Name); {
	case err != nil:
		return spec, status.Error(codes.InvalidArgument, err.Error())
	case a.GetLimit() > locks.MaxLimit:
		return spec, status.Errorf(codes.InvalidArgument, "the limit is %d: give one from 1 to %d", a.GetLimit(), locks.MaxLimit)
	case spec.Try && spec.Shared, spec.Limit > 0 && (spec.Try || spec.Shared):
		return spec, status.Error(codes.InvalidArgument, "ask for only one of a try, a shared lock and a place at a semaphore")
	}
	return spec, nil
}

func (p *proxy) listen() {
	defer close(p.steps)
	for {
		step, err := p.stream.Recv()
		if err != nil {
			return
		}
		select {
		case p.steps <- step:
		case <-p.stream.Context().Done():
			return
		}
	}
}

// acquire waits for the lock, and meanwhile answers the client, until that gives up.
func (p *proxy) acquire(spec locks.Spec) (*Hold, error) {
	ctx, cancel := context.WithCancel(p.stream.Context())
	defer cancel()
	var (
		hold *Hold
		err  error
		done = make(chan struct{})
	)
	go func() {
		defer close(done)
		hold, err = p.node.acquire(ctx, spec)
	}()
	for {
		select {
		case <-done:
			return hold, err
		case step := <-p.steps:
			if step.GetRenew() != nil && p.sendWaiting() == nil {
				continue
			}
			cancel()
			if <-done; err == nil {
				_ = hold.Unlock()
			}
			return nil, context.Canceled
		}
	}
}

func (p *proxy) sendWaiting() error {
	p.node.enter()
	ready := p.node.locks.CanGrant()
	p.node.exit()
	waiting := &admin.Waiting{}
	if !ready {
		waiting.Why = []byte(p.node.Status().Why)
	}
	return p.stream.Send(&admin.HoldResponse{Step: &admin.HoldResponse_Waiting{Waiting: waiting}})
}

// keep makes promises until the hold ends, and returns once the client has released it or is gone.
func (p *proxy) keep(hold *Hold) error {
	n, ctx := p.node, hold.Context()
	n.enter()
	lease := n.locks.Lease()
	n.exit()
	// A timer, since Send blocks on a client that does not read.
	silence := time.AfterFunc(lease, func() { _ = hold.Unlock() })
	defer silence.Stop()

	response := &admin.HoldResponse{Step: &admin.HoldResponse_Granted{Granted: &admin.Granted{Fence: hold.Fence(), Lease: int64(lease)}}}
	for ended := ctx.Done(); ; {
		if response != nil {
			if err := p.stream.Send(response); err != nil {
				return err
			}
			response = nil
		}
		select {
		case <-ended:
			ended = nil
			response = &admin.HoldResponse{Step: &admin.HoldResponse_Ended{Ended: &admin.Ended{Why: []byte(whyEnded(hold))}}}
		case step, open := <-p.steps:
			switch {
			case !open:
				return nil
			case step.GetRelease() != nil:
				n.enter()
				n.locks.Redeem(&hold.request)
				n.exit()
				return nil
			case step.GetRenew() != nil && ctx.Err() == nil:
				promise := promiseFor(hold, step.GetRenew())
				silence.Reset(time.Duration(promise.GetLease()))
				response = &admin.HoldResponse{Step: &admin.HoldResponse_Promise{Promise: promise}}
			}
		}
	}
}

func promiseFor(hold *Hold, renew *admin.Renew) *admin.Promise {
	n := hold.node
	n.enter()
	defer n.exit()
	certain := max(n.locks.Promise(&hold.request)-n.stepTime, 0)
	return &admin.Promise{Sent: renew.GetSent(), Certain: int64(certain), Lease: int64(n.locks.Lease())}
}

func whyEnded(hold *Hold) string {
	n := hold.node
	n.enter()
	defer n.exit()
	switch lost := hold.lost(); {
	case lost != nil:
		return strings.TrimPrefix(lost.Error(), ErrLost.Error()+": ")
	case n.closed:
		return "the node is closing"
	}
	return "the node heard nothing from this client for a lease, or its program unlocked the name"
}
