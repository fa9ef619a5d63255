// Package kube tests the roster against a real Kubernetes control plane with RBAC. A stand-in for the kubelet runs
// each pod as a process at a loopback address of its own. The script .ci/kubernetes runs it.
package kube
