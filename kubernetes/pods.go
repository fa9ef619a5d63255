// Package kubernetes gives a node the roster of the pods that it runs among.
//
//	node, err := mutex.Start(mutex.Config{Roster: kubernetes.Pods("app=billing"), Secret: secret})
//
// That serves every replica of a Deployment, at any size from 1 to 64. The pod's service account must be
// allowed to list pods; if it is not, the node's status gives the Role to apply.
//
// The promises rest on a pod being listed for as long as its process runs. These end that early, so use them
// only on pods that are known to be dead: a forced delete, deleting the Node or tainting it out-of-service, and
// changing a label that the selector names.
package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/peerlock/peerlock/internal/format/input"
)

// Pods returns a Roster of the pods in this pod's namespace that match a label selector, such as "app=billing".
// The selector must match this pod, and only pods that run a node of this cluster, all on one port.
//
// A pod counts from when it has an address and a container has started, until it has finished or is gone, whether or
// not it is ready or terminating. Of two addresses it gives that of IPv4, as a node does by default.
func Pods(selector string) func(context.Context) ([]string, error) {
	selector = input.Value(selector)
	return func(ctx context.Context) ([]string, error) {
		addrs, err := roster(ctx, selector)
		if err != nil {
			return nil, fmt.Errorf("kubernetes: %w", err)
		}
		return addrs, nil
	}
}

func roster(ctx context.Context, selector string) ([]string, error) {
	if selector == "" {
		return nil, errors.New(`the selector is empty: give the labels of this service's pods, such as "app=billing"`)
	}
	api, err := connect()
	if err != nil {
		return nil, err
	}
	defer api.client.CloseIdleConnections()
	pods, err := api.list(ctx, selector)
	if err != nil {
		return nil, err
	}
	// A dead pod may still be listed at this one's address, and the node must not take that entry for its own.
	self := slices.IndexFunc(pods, func(p pod) bool { return p.Metadata.UID == api.account.Pod.UID })
	if self < 0 {
		return nil, fmt.Errorf("the selector %q does not match this pod, %s: correct it, or the pod's labels", selector, api.account.Pod.Name)
	}
	if !pods[self].counts() {
		return nil, fmt.Errorf("the kubelet has yet to report that this pod, %s, has started", api.account.Pod.Name)
	}
	var addrs []string
	for _, p := range pods {
		if p.counts() {
			addrs = append(addrs, p.addr().String())
		}
	}
	return addrs, nil
}

// A pod is as much of the API's object as a roster needs.
type pod struct {
	Metadata struct{ UID string }
	Status   struct {
		Phase                                    string
		PodIPs                                   []struct{ IP netip.Addr }
		ContainerStatuses, InitContainerStatuses []container
	}
}

type container struct {
	State, LastState struct{ Running, Terminated *struct{} }
}

// counts reports whether the pod is in the roster. Once true, it stays so while any container runs. It leaves out
// a pod that waits for its image, which would keep the cluster from forming. One that only waits to restart must
// count, since that report may be older than its next process.
func (p *pod) counts() bool {
	switch s := &p.Status; {
	case !p.addr().IsValid() || s.Phase == "Succeeded" || s.Phase == "Failed":
		return false
	case s.Phase == "Pending":
		return slices.ContainsFunc(slices.Concat(s.InitContainerStatuses, s.ContainerStatuses), func(c container) bool {
			return c.State.Running != nil || c.State.Terminated != nil || c.LastState.Terminated != nil
		})
	}
	return true
}

func (p *pod) addr() (addr netip.Addr) {
	for _, entry := range p.Status.PodIPs {
		if !addr.Is4() {
			addr = entry.IP
		}
	}
	return addr
}
