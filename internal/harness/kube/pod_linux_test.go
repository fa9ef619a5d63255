package kube

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// idle is the image of a container that runs no node, and never finishes.
const idle = "idle"

// A pod is as much of the API's object as the kubelet needs.
type pod struct {
	Metadata struct{ Name, UID, DeletionTimestamp string }
	Spec     struct {
		NodeName, ServiceAccountName string
		InitContainers, Containers   []container
	}
}

type container struct {
	Name, Image, RestartPolicy string
	Env                        []struct {
		Name, Value string
		ValueFrom   struct{ SecretKeyRef *struct{ Name, Key string } } // With no value and no secret, the variable holds the pod's name.
	}
	ReadinessProbe struct{ HTTPGet struct{ Path string } }
}

// started returns the containers that run. An init container that is not a sidecar blocks all that come after it.
func (p *pod) started() (started []container, held bool) {
	if i := slices.IndexFunc(p.Spec.InitContainers, func(c container) bool { return c.RestartPolicy != "Always" }); i >= 0 {
		return p.Spec.InitContainers[:i+1], true
	}
	return slices.Concat(p.Spec.InitContainers, p.Spec.Containers), false
}

// program returns the one container for which the kubelet runs a process.
func (p *pod) program() container {
	started, _ := p.started()
	return started[max(slices.IndexFunc(started, func(c container) bool { return c.Image != idle }), 0)]
}

// status returns the patch by which the kubelet reports the pod.
func (p *pod) status(ip, ready string) string {
	started, held := p.started()
	phase := "Running"
	if held {
		phase = "Pending"
	}
	statuses := func(containers []container) string {
		var all []string
		for _, c := range containers {
			state := "waiting"
			if slices.ContainsFunc(started, func(s container) bool { return s.Name == c.Name }) {
				state = "running"
			}
			all = append(all, fmt.Sprintf(`{"name": %q, "state": {%q: {}}}`, c.Name, state))
		}
		return strings.Join(all, ",")
	}
	return fmt.Sprintf(`{"status": {"podIP": %[1]q, "podIPs": [{"ip": %[1]q}], "phase": %q,
		"initContainerStatuses": [%s], "containerStatuses": [%s], "conditions": [{"type": "Ready", "status": %q, "lastTransitionTime": %q}]}}`,
		ip, phase, statuses(p.Spec.InitContainers), statuses(p.Spec.Containers), ready, time.Now().Format(time.RFC3339))
}

// These are optional fields for containerOf.
const (
	asSidecar    = `"restartPolicy": "Always",`
	withNodePort = `"ports": [{"name": "peerlock", "containerPort": 7946}],`
)

func containerOf(name, image, fields string) string {
	return fmt.Sprintf(`{"name": %q, "image": %q, %s
		"env": [{"name": "PEERLOCK_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
			{"name": "PEERLOCK_KUBERNETES", "value": "app=billing"}, {"name": "PEERLOCK_LOG_LEVEL", "value": "info"},
			{"name": "PEERLOCK_SECRET", "valueFrom": {"secretKeyRef": {"name": "billing", "key": "secret"}}}],
		"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}`, name, image, fields)
}

// create makes a pod that belongs to no Deployment. The kubelet ignores one with the label "spare".
func (p *controlPlane) create(t *testing.T, name, labels, initContainers, containers string) {
	t.Helper()
	require.NoError(t, p.call(http.MethodPost, "pods", fmt.Sprintf(`{"metadata": {"name": %q, "labels": {%s}},
		"spec": {"serviceAccountName": "billing", "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
		"initContainers": [%s], "containers": [%s]}}`, name, labels, initContainers, containers), nil))
}
