package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

func asGuest(ctx context.Context) context.Context {
	return system.WithCaller(ctx, struct{ system.Caller }{})
}

func TestAGuestNeedNotBeSelected(t *testing.T) {
	load := inMeteredPod(t, func(w http.ResponseWriter, _ int32) {
		fmt.Fprint(w, pageOf("", podAt("b", "Running", "10.0.0.2"), podAt("c", "Failed", "10.0.0.3")))
	})
	roster := newLister("app=billing", new(clock).now).call
	for range 2 {
		addrs, err := roster(asGuest(t.Context()))
		require.NoError(t, err)
		require.Equal(t, []string{"10.0.0.2"}, addrs)
	}
	require.EqualValues(t, 1, load.requests.Load())
	load.awaitAllClosed(t)

	// A member that shares the function gets neither the guest's answer nor its leniency.
	_, err := roster(system.WithRosterCall(asGuest(t.Context()), &system.RosterCall{Life: t.Context()}))
	require.ErrorIs(t, err, wire.ErrUnlisted)
	require.EqualValues(t, 2, load.requests.Load())
}

func TestAGuestIsToldOfASelectorThatMatchesNothing(t *testing.T) {
	inPod(t, answer(http.StatusOK, pageOf("")))
	_, err := Pods("app=biling")(asGuest(t.Context()))
	require.ErrorContains(t, err, `the selector "app=biling" matches no running pod`)
}

func TestASearchListsLessOftenTheLongerItLasts(t *testing.T) {
	for _, outcome := range []error{nil, errors.New("refused")} {
		var clock clock
		var lists []time.Duration
		s := search{now: clock.now}
		callFor := func(span time.Duration) int {
			lists = nil
			for end := clock.elapsed + span; clock.elapsed < end; clock.elapsed += 250 * time.Millisecond {
				_, err := s.answer(t.Context(), func(context.Context) ([]string, error) {
					lists = append(lists, clock.elapsed)
					return nil, outcome
				})
				require.Equal(t, outcome, err)
			}
			return len(lists)
		}
		require.InDelta(t, 10, callFor(time.Minute), 1)
		require.InDelta(t, 19, callFor(10*time.Minute), 1)

		clock.elapsed += searchIdle
		began := clock.elapsed
		require.Equal(t, 2, callFor(2*time.Second), "a new search starts afresh")
		require.Equal(t, began, lists[0])
	}
}

func TestASearchKeepsNoAnswerOfACallThatWasCancelled(t *testing.T) {
	s := search{now: new(clock).now}
	_, err := s.answer(t.Context(), func(context.Context) ([]string, error) { return nil, context.Canceled })
	require.ErrorIs(t, err, context.Canceled)
	addrs, err := s.answer(t.Context(), func(context.Context) ([]string, error) { return []string{"10.0.0.2"}, nil })
	require.NoError(t, err)
	require.Equal(t, []string{"10.0.0.2"}, addrs)
}
