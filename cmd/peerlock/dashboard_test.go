//go:build linux || darwin

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
	"github.com/peerlock/peerlock/mutex"
)

// fetchPage gets an address, under the given name if that is not empty.
func fetchPage(t *testing.T, url, host string) (status int, body []byte) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, body
}

func TestDashboardNeedsNoGuestsAndOutlivesItsMember(t *testing.T) {
	t.Parallel()
	a, _, _ := startCluster(t, "ricart-agrawala")
	command := a.ask("dashboard").Begin()
	url := command.Line()
	require.Regexp(t, `^http://127\.0\.0\.1:\d+/$`, url)
	seenBy := func() string {
		var o mutex.Overview
		if status, body := fetchPage(t, url+"?data=now", ""); status == http.StatusOK {
			require.NoError(t, json.Unmarshal(body, &o))
		}
		return o.Status.Name
	}
	require.Equal(t, "a", seenBy())

	a.Signal(syscall.SIGKILL)
	procs.Eventually(t, "the page goes on through b or c", func() bool { name := seenBy(); return name == "b" || name == "c" })
	procs.Eventually(t, "the timeline shows that a has left", func() bool {
		_, body := fetchPage(t, url+"?data=timeline&span=5m", "")
		return strings.Contains(string(body), `"kind":"left","node":"a"`)
	})
	status, _ := fetchPage(t, url+"?data=now", "rebound.example")
	require.Equal(t, http.StatusForbidden, status)

	command.Signal(syscall.SIGINT)
	command.Exits(0)
}

func TestAnAgentServesThePageOnlyIfAsked(t *testing.T) {
	t.Parallel()
	pageOf := func(flags ...string) string {
		a := startAgent(t, append(flags, "--expect=1", "--http=127.0.0.1:0")...)
		a.Says("agent started")
		return "http://" + regexp.MustCompile(`"http": "(.*?)"`).FindStringSubmatch(a.Err.String())[1] + "/dashboard"
	}
	status, _ := fetchPage(t, pageOf(), "")
	require.Equal(t, http.StatusNotFound, status)

	url := pageOf("--dashboard", "--dashboard-host=one.example, Two.example")
	for host, want := range map[string]int{"": http.StatusOK, "two.example": http.StatusOK, "three.example": http.StatusForbidden} {
		status, _ = fetchPage(t, url+"/?data=now", host)
		require.Equal(t, want, status, host)
	}

	require.Contains(t, peerlock(t, "agent", "--dashboard", "--bind=127.0.0.1:0").Exits(exitUsage), "needs --http")
}

func TestDashboardListensOnlyOnLoopback(t *testing.T) {
	for _, addr := range []string{"0", ":0", "localhost:0"} {
		listener, err := listenOnLoopback(addr)
		require.NoError(t, err)
		require.Contains(t, listener.Addr().String(), "127.0.0.1:")
		require.NoError(t, listener.Close())
	}
	_, err := listenOnLoopback("0.0.0.0:0")
	require.ErrorContains(t, err, "give a loopback address")
}
