package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Package internal/harness/kube runs agents in pods.
func TestAnAgentOutsideAPodSaysSo(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	agent := peerlock(t, "agent", "--bind=127.0.0.1:0", "--kubernetes", "app=billing")
	assert.Contains(t, agent.Exits(exitUsage), "works only in a pod")
}
