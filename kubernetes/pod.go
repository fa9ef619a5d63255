package kubernetes

import (
	"net/netip"
	"slices"
)

// A container that declares a port with this name or number says that it runs the node.
const (
	portName   = "peerlock"
	portNumber = 7946
)

// A pod is as much of the API's object as a roster needs.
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

// counts reports whether the pod is in the roster. It depends on the pod alone, so that all readers agree, and once
// true it stays so while a node runs there. It leaves out a pod that waits for its image or for an init container,
// which would keep the cluster from forming. That is safe because a node takes no part until its own pod counts.
func (p *pod) counts() bool {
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

// started is true also of a container that waits to restart, since that report may be older than its next process.
func (c containerStatus) started() bool {
	return c.State.Running != nil || c.State.Terminated != nil || c.LastState.Terminated != nil
}

// hasNoGrace reports whether every delete of the pod is a forced one. That includes the delete that Kubernetes makes
// by itself when a machine has been out of reach for five minutes, of which a node on that machine cannot learn.
func (p *pod) hasNoGrace() bool {
	grace := p.Spec.TerminationGracePeriodSeconds
	return grace != nil && *grace == 0
}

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
