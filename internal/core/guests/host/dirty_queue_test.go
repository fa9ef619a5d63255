package host

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
)

func TestAResponseEndsAtItsLimitAndAfterAnythingLarge(t *testing.T) {
	var q dirtyQueue
	add := func(id uint64, state locks.Snapshot) {
		c := &call{session: &session{}, id: id, request: new(locks.Request)}
		c.request.Mirror("x", state)
		q.push(c, 10)
	}
	for id := range uint64(3) {
		add(id, locks.Snapshot{})
	}
	add(3, locks.Snapshot{State: locks.Deadlock, Cycle: []locks.Link{{Keeps: "x", Wants: "x"}}})
	query := &call{session: &session{}, id: 4, query: new(locks.Query)}
	query.query.Answer(&locks.Report{})
	q.push(query, 10)
	add(5, locks.Snapshot{})

	updates, _ := q.take(2)
	require.Len(t, updates, 2)
	updates, answer := q.take(10)
	require.Len(t, updates, 2)
	require.Nil(t, answer)
	updates, answer = q.take(10)
	require.Empty(t, updates)
	require.Equal(t, &guests.Answer{ID: 4, Report: &locks.Report{}}, answer)
	require.False(t, q.empty())
}

func TestReleasedCallsDoNotPileUpForAGuestThatNeverReads(t *testing.T) {
	var q dirtyQueue
	for range 100 {
		c := &call{session: &session{}}
		q.push(c, 1)
		c.session = nil
		require.LessOrEqual(t, len(q.calls), 3)
	}
	updates, _ := q.take(10)
	require.Empty(t, updates)
}
