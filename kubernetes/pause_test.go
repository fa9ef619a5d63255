package kubernetes

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// A clock moves only when a test moves it.
type clock struct{ elapsed time.Duration }

func (c *clock) now() time.Time { return time.Unix(1e9, 0).Add(c.elapsed) }

// A load is what an API server has been put to.
type load struct{ requests, opened, closed atomic.Int32 }

// inMeteredPod is inPod with a handler that learns the number of each request, from 1.
func inMeteredPod(t *testing.T, handler func(w http.ResponseWriter, request int32)) *load {
	l := &load{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { handler(w, l.requests.Add(1)) }))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			l.opened.Add(1)
		case http.StateClosed:
			l.closed.Add(1)
		}
	}
	inPodOf(t, server)
	return l
}

func (l *load) awaitAllClosed(t *testing.T) {
	require.Eventually(t, func() bool { return l.closed.Load() == l.opened.Load() }, idleTimeout/2, time.Millisecond)
}

func TestNoRequestIsMadeBeforeRetryAfterHasPassed(t *testing.T) {
	const date, later = "Wed, 01 Jan 2020 00:00:00 GMT", "Wed, 01 Jan 2020 00:00:20 GMT"
	for name, c := range map[string]struct {
		code         int
		header, body string
		wait         time.Duration
	}{
		"JSON":        {http.StatusTooManyRequests, "5", `{"kind":"Status"}`, 5 * time.Second},
		"plain text":  {http.StatusTooManyRequests, "8", "Too many requests, please try again later.\n", 8 * time.Second},
		"a date":      {http.StatusTooManyRequests, later, "", 20 * time.Second},
		"no header":   {http.StatusTooManyRequests, "", "", time.Second},
		"nonsense":    {http.StatusTooManyRequests, "-3", "", time.Second},
		"unavailable": {http.StatusServiceUnavailable, "3", "<html>", 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			load := inMeteredPod(t, func(w http.ResponseWriter, request int32) {
				if request > 1 {
					fmt.Fprint(w, pageOf("", own))
					return
				}
				w.Header().Set("Date", date)
				w.Header().Set("Retry-After", c.header)
				w.WriteHeader(c.code)
				fmt.Fprint(w, c.body)
			})
			var clock clock
			roster := newLister("app=billing", clock.now).call
			for _, clock.elapsed = range []time.Duration{0, 0, c.wait / 2, c.wait - 1} {
				_, err := roster(t.Context())
				require.ErrorContains(t, err, http.StatusText(c.code))
				require.NotErrorIs(t, err, wire.ErrUnlisted)
			}
			require.EqualValues(t, 1, load.requests.Load())

			clock.elapsed = c.wait + c.wait/10
			_, err := roster(t.Context())
			require.NoError(t, err)
			require.EqualValues(t, 1, load.opened.Load())
		})
	}
}

func TestAMemberKeepsOneConnectionUntilItCloses(t *testing.T) {
	load := inMeteredPod(t, func(w http.ResponseWriter, _ int32) { fmt.Fprint(w, pageOf("", own)) })
	life, end := context.WithCancel(t.Context())
	roster := Pods("app=billing")
	for range 3 {
		ctx, cancel := context.WithCancel(life)
		_, err := roster(system.WithRosterCall(ctx, &system.RosterCall{Life: life}))
		cancel()
		require.NoError(t, err)
	}
	require.EqualValues(t, 3, load.requests.Load())
	require.EqualValues(t, 1, load.opened.Load())
	end()
	load.awaitAllClosed(t)
}
