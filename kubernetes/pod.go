package kubernetes

import (
	"net/netip"
	"slices"
)

// A container that declares a port with this name or number is taken to run the node.
const (
	portName   = "peerlock"
	portNumber = 7946
)

// A pod holds the fields of a Kubernetes Pod that the roster needs.
type pod struct {
	Metadata struct{ Name, UID, DeletionTimestamp string }
	Spec     struct {
		Containers, InitContainers    []container
		TerminationGracePeriodSeconds *int64
	}
	Status struct {
		Phase                                    string
		PodIPs                                   []struct{ IP netip.Addr }
		ContainerStatuses, InitContainerStatuses []containerStatus
	}
}

type container struct {
	Name, RestartPolicy string
	Ports               []port
}

type port struct {
	Name          string
	ContainerPort int
}

type containerStatus struct {
	Name             string
	State, LastState struct{ Running, Terminated *struct{} }
}

// inRoster reports whether the pod belongs in the roster. The result depends only on the pod, so all readers agree.
// Once it is true, it stays true while a node runs in the pod.
//
// A pod that waits for its image or for an init container is left out, because it would keep the cluster from forming.
// That is safe because a node takes no part until its own pod is in the roster.
func (p *pod) inRoster() bool {
	switch s := &p.Status; {
	case !p.addr().IsValid() || s.Phase == "Succeeded" || s.Phase == "Failed":
		return false
	case s.Phase == "Pending":
		return slices.ContainsFunc(slices.Concat(s.InitContainerStatuses, s.ContainerStatuses), func(c containerStatus) bool {
			return c.started() && p.mayRunNode(c.Name)
		})
	}
	return true
}

// mayRunNode reports whether a node may run in the container of that name.
func (p *pod) mayRunNode(name string) bool {
	named := func(c container) bool { return c.Name == name }
	all := slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
	if declared := slices.DeleteFunc(all, func(c container) bool { return !c.declaresPort() }); len(declared) > 0 {
		return slices.ContainsFunc(declared, named)
	}
	isSidecar := slices.ContainsFunc(p.Spec.InitContainers, func(c container) bool { return named(c) && c.RestartPolicy == "Always" })
	return isSidecar || slices.ContainsFunc(p.Spec.Containers, named)
}

func (c container) declaresPort() bool {
	return slices.ContainsFunc(c.Ports, func(p port) bool { return p.Name == portName || p.ContainerPort == portNumber })
}

// started reports whether the container has ever started. A container that is waiting to restart counts, because its
// next process may already be running.
func (c containerStatus) started() bool {
	return c.State.Running != nil || c.State.Terminated != nil || c.LastState.Terminated != nil
}

// hasNoGrace reports whether the pod's grace period is zero, which makes every deletion a forced one. Kubernetes itself
// deletes the pods of a machine that has been unreachable for five minutes, and a node on that machine cannot learn of
// it.
func (p *pod) hasNoGrace() bool {
	grace := p.Spec.TerminationGracePeriodSeconds
	return grace != nil && *grace == 0
}

// addr returns the pod's IPv4 address if it has one, and otherwise its last address.
func (p *pod) addr() (addr netip.Addr) {
	for _, entry := range p.Status.PodIPs {
		if !addr.Is4() {
			addr = entry.IP
		}
	}
	return addr
}

// describe names the pod, with the likely reason if no node answers there.
func (p *pod) describe() string {
	switch {
	case p.Metadata.DeletionTimestamp != "":
		return "the terminating pod " + p.Metadata.Name
	case p.Status.Phase == "Pending":
		return "the starting pod " + p.Metadata.Name
	}
	return "the pod " + p.Metadata.Name
}
