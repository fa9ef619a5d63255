// Package kubernetes provides a node's roster from the pods of a Kubernetes workload.
//
//	node, err := mutex.Start(mutex.Config{Roster: kubernetes.Pods("app=billing"), Secret: secret})
//
// This configuration works for every replica of a Deployment, at any size from 1 to 64. The pod's service account must
// be allowed to list pods. If it is not, the node's status gives the Role to apply.
//
// If a pod is relabelled or deleted by force, its node ends its holds before the replacements can form a cluster. The
// node learns of its removal from the API server. So do not remove a pod by force while it may be running and unable to
// list pods. Deleting its Node, or tainting that Node as out-of-service, also removes a pod by force.
package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// Pods returns a Roster of the pods in this pod's namespace that match a label selector, such as "app=billing".
// The selector must match every pod that runs a member of this cluster, and no other. All members use one port.
// A guest's own pod should not match.
//
// A pod is listed once it has an address and a container that may run a node has started. It stays listed until it has
// finished or is gone, even if it is not ready or is terminating. If some of its containers declare port 7946, or a
// port named "peerlock", only those may run a node. Otherwise any container may, except an init container that is not a
// sidecar. If a pod has two addresses, Pods returns the IPv4 one, which a node also advertises by default.
//
// A member takes no part if its pod has a terminationGracePeriodSeconds of 0. It leaves the cluster if the API server
// rejects a token that has not expired, because that is how the server answers a deleted pod. No other failure of the
// API server ends a hold. After a response with Retry-After, calls fail without a request until that time has passed.
//
// If your own function calls the returned function, it must pass on its context and wrap the error.
func Pods(selector string) func(context.Context) ([]string, error) {
	return newLister(selector, time.Now).call
}

// A lister is the state that the calls of one Roster share.
type lister struct {
	selector string
	mutex    chan struct{} // mutex guards the fields below. It is a channel so that a wait for it can be cancelled.
	api      api
	search   search
}

func newLister(selector string, now func() time.Time) *lister {
	return &lister{selector: input.Value(selector), mutex: make(chan struct{}, 1), api: api{now: now}, search: search{now: now}}
}

func (l *lister) call(ctx context.Context) ([]string, error) {
	addrs, err := l.callExclusively(ctx)
	if err != nil {
		return nil, fmt.Errorf("kubernetes: %w", err)
	}
	return addrs, nil
}

func (l *lister) callExclusively(ctx context.Context) ([]string, error) {
	if l.selector == "" {
		return nil, errors.New(`the selector is empty: give the labels of this service's pods, such as "app=billing"`)
	}
	select {
	case l.mutex <- struct{}{}:
		defer func() { <-l.mutex }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// A context that does not identify its caller may be a member's, so it gets a member's checks.
	call := system.RosterCallOf(ctx)
	if call == nil && system.CallerOf(ctx) != nil {
		return l.search.answer(ctx, l.peers)
	}
	pods, err := l.roster(ctx)
	if call != nil {
		l.api.closeWith(call.Life)
		for addr, label := range l.labels(pods) {
			call.SetLabel(addr, label)
		}
	}
	return addresses(pods), err
}

// roster returns the pods of the roster. It fails unless the caller's own pod is among them.
func (l *lister) roster(ctx context.Context) ([]pod, error) {
	pods, account, err := l.api.list(ctx, l.selector)
	if errors.Is(err, errRejected) {
		return nil, unlistedError{err}
	}
	if err != nil {
		return nil, err
	}
	// The pod is found by its UID, because a dead pod may still be listed at the same address.
	name, self := account.Pod.Name, slices.IndexFunc(pods, func(p pod) bool { return p.Metadata.UID == account.Pod.UID })
	switch {
	case self < 0:
		return nil, unlistedError{fmt.Errorf("the selector %q does not match this pod, %s: "+
			"unless the pod was deleted or relabelled on purpose, correct the selector or the pod's labels", l.selector, name)}
	case pods[self].hasNoGrace():
		return nil, unlistedError{fmt.Errorf("this pod, %s, has terminationGracePeriodSeconds: 0, so Kubernetes would replace it "+
			"while it is cut off and still holds locks: remove that setting, or make it at least 1", name)}
	case !pods[self].inRoster():
		return nil, unlistedError{fmt.Errorf("the kubelet has yet to report that this pod, %s, has started the node's container: "+
			"if that lasts, declare the node's port in that container, under the name %s", name, portName)}
	}
	return rosterPods(pods), nil
}

// peers returns the addresses at which members may be found. The caller's own pod need not be among them.
func (l *lister) peers(ctx context.Context) ([]string, error) {
	pods, _, err := l.api.list(ctx, l.selector)
	l.api.closeUnlessPaused()
	if pods = rosterPods(pods); err == nil && len(pods) == 0 {
		err = fmt.Errorf("the selector %q matches no running pod in this namespace: start the members, or correct it", l.selector)
	}
	return addresses(pods), err
}

// labels describes the pods at each address. A dead pod may share its address with a new one.
func (l *lister) labels(pods []pod) map[netip.Addr]string {
	names := map[netip.Addr][]string{}
	for _, p := range pods {
		names[p.addr()] = append(names[p.addr()], p.describe())
	}
	labels := map[netip.Addr]string{}
	for addr, at := range names {
		labels[addr] = fmt.Sprintf("%s, matched by the selector %s", strings.Join(at, " and "), l.selector)
	}
	return labels
}

func rosterPods(pods []pod) []pod {
	return slices.DeleteFunc(pods, func(p pod) bool { return !p.inRoster() })
}

func addresses(pods []pod) (addrs []string) {
	for _, p := range pods {
		addrs = append(addrs, p.addr().String())
	}
	return addrs
}

// An unlistedError says why the caller must not be a member. It matches wire.ErrUnlisted without adding that error's
// text.
type unlistedError struct{ error }

func (e unlistedError) Unwrap() []error { return []error{e.error, wire.ErrUnlisted} }
