package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/netns"
)

func TestAgentsOnALANNeedNoAddress(t *testing.T) {
	t.Parallel()
	network := netns.New(t, "")
	var box *netns.Box
	for i, site := range []string{"site-7", "Site 7", "'SITE_7'\r"} {
		box = network.Box(fmt.Sprintf("10.0.0.%d/24", i+1))
		agent := peerlock(t, "agent", "--tethered", "--lan", site, "--expect=3")
		box.Enter(agent.Cmd)
		_, err := agent.StdinPipe()
		require.NoError(t, err)
		agent.Begin().Line()
	}
	run := peerlock(t, "run", "--timeout=25s", "x", "--", "echo", "held")
	box.Enter(run.Cmd)
	assert.Contains(t, run.Exits(0), "held")
}

func TestLANWithNoSite(t *testing.T) {
	t.Parallel()
	for _, next := range []string{"--expect", " "} {
		assert.Contains(t, peerlock(t, "agent", "--bind=127.0.0.1:0", "--lan", next, "3").Exits(exitUsage), "as in --lan site-7")
	}
}
