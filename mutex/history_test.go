package mutex_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/mutex"
)

// story sums up events, but for the horizon.
func story(events []mutex.Event) (lines []string) {
	for _, e := range events {
		words := []string{e.Node, e.Kind.String(), e.Name, e.Call, e.Note}
		if e.Behind != "" && e.Kind != mutex.Released {
			words = append(words, "behind", e.Behind)
		}
		if e.Ongoing {
			words = append(words, "ongoing")
		}
		if lost, ok := errors.AsType[*mutex.LostError](e.Err); ok {
			words = append(words, lost.Reason.String())
		}
		if e.Kind != mutex.Horizon {
			lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		}
	}
	return lines
}

func (t *cluster) history(node *mutex.Node, prefix string, since time.Time) []mutex.Event {
	t.Helper()
	events, err := node.History(t.patiently(), prefix, since)
	require.NoError(t, err)
	return events
}

func (t *cluster) lead(node *mutex.Node, name string) {
	t.run(func() error {
		return node.Lead(t.Context(), name, func(ctx context.Context, _ *mutex.Hold) error {
			<-ctx.Done()
			return nil
		})
	})
}

func TestHistoryKeepsWhatIsNotable(t *testing.T) {
	onFleet(t, func(t *fleet) {
		began := time.Now()
		t.unlock(t.must(t.b.Once(mutex.WithNote(t.patiently(), "tick"), "nightly", time.Hour)), t.lock(t.b.Node, "short"))
		time.Sleep(time.Second)
		long := t.must(t.g.LockAll(t.patiently(), "long", "too"))
		require.Error(t, errorOf(t.b.Lock(t.within(2*time.Second), "long")))
		waiter := t.queue(t.c.Node, "long")
		time.Sleep(3 * time.Second)
		t.unlock(long)
		time.Sleep(time.Second)
		expiring := t.lock(t.g.Node, "expiring")
		expiring.ExpireAfter(time.Millisecond)
		time.Sleep(time.Second)

		for _, node := range []*testbed.Node{t.a, t.c, t.g} {
			events := t.history(node.Node, "", began)
			require.Equal(t, []string{
				"b granted nightly Once tick", "b released nightly Once tick", "g granted long", "g granted too", "b failed long",
				"g released long", "g released too", "c granted long behind a ongoing", "g granted expiring", "g lost expiring expired",
			}, story(events))
			require.Equal(t, mutex.Event{
				Kind: mutex.Granted, Name: "long", Node: "c", Behind: "a", Fence: waiter.granted().Fence(), At: events[7].At,
				Waited: 3 * time.Second, Held: 2 * time.Second, Ongoing: true,
			}, events[7])
			require.Equal(t, "a", events[2].Host)
			require.Equal(t, 5*time.Second, events[5].Held)
			require.WithinDuration(t, began, events[0].At, 0)

			text, err := json.Marshal(events)
			require.NoError(t, err)
			var decoded []mutex.Event
			require.NoError(t, json.Unmarshal(text, &decoded))
			require.Equal(t, story(events), story(decoded))

			require.Equal(t, []string{"g granted too", "g released too"}, story(t.history(node.Node, "t", began.Add(3*time.Second))))
			require.Empty(t, t.history(node.Node, "nightly", began.Add(time.Second)))
			require.Equal(t, mutex.Horizon, t.history(node.Node, "nightly", time.Time{})[0].Kind)
		}
	})
}

func TestHistorySaysWhyTheLeaderChanged(t *testing.T) {
	onFleet(t, func(t *fleet) {
		began := time.Now()
		t.lead(t.b.Node, "leader")
		t.lead(t.c.Node, "leader")
		time.Sleep(lease)
		t.b.Freeze()
		events, err := t.g.History(t.patiently(), "leader", began)
		require.Equal(t, []string{"b granted leader Lead ongoing"}, story(events))
		incomplete, _ := errors.AsType[*mutex.IncompleteError](err)
		require.Equal(t, &mutex.IncompleteError{Silent: []string{"b"}}, incomplete)

		time.Sleep(2 * lease)
		require.Equal(t, []string{"b granted leader Lead", "b lost leader Lead dropped", "b left dropped", "c granted leader Lead ongoing"},
			story(t.history(t.g.Node, "", began)))
		t.b.Thaw()
		time.Sleep(2 * lease)
		for _, node := range []*testbed.Node{t.a, t.b} {
			require.Equal(t, []string{"b granted leader Lead", "b lost leader Lead paused", "c granted leader Lead ongoing"},
				story(t.history(node.Node, "leader", began)))
		}
	})
}

func TestHistorySaysWhatBecameOfAGuest(t *testing.T) {
	onFleet(t, func(t *fleet) {
		t.lock(t.g.Node, "job")
		time.Sleep(lease)
		t.g.Freeze()
		time.Sleep(2 * lease)
		require.Equal(t, []string{"g granted job", "g lost job dropped"}, story(t.history(t.c.Node, "job", time.Time{})))
		t.g.Thaw()
		time.Sleep(lease)
		require.Equal(t, []string{"g granted job", "g lost job paused"}, story(t.history(t.c.Node, "job", time.Time{})))
	})
}

func TestHistoryOutlivesARollingRestart(t *testing.T) {
	onFleet(t, func(t *fleet) {
		t.unlock(t.must(t.b.Once(t.patiently(), "job/nightly", time.Hour)))
		time.Sleep(time.Second)
		t.lead(t.g.Node, "job/leader")
		time.Sleep(lease)
		began := time.Now()
		for _, node := range []**testbed.Node{&t.a, &t.b, &t.c} {
			require.NoError(t, (*node).Close())
			*node = t.boot((*node).Spec.Name, func(c *mutex.Config) { c.AllowGuests = true })
			t.ready((*node).Node)
			require.Equal(t, []string{"b granted job/nightly Once", "b released job/nightly Once", "g granted job/leader Lead ongoing"},
				story(t.history((*node).Node, "job/", time.Time{})))
			time.Sleep(lease)
		}
		require.Equal(t, []string{
			"g granted job/leader Lead ongoing",
			"a left closed", "a joined admitted", "b left closed", "b joined admitted", "c left closed", "c joined admitted",
		}, story(t.history(t.c.Node, "", began)))
	})
}

func TestShortLocksLeaveNoHistory(t *testing.T) {
	onCluster(t, func(t *cluster) {
		for i := range 100 {
			hold := t.lock(t.a, fmt.Sprint("short/", i))
			time.Sleep(30 * time.Millisecond)
			t.unlock(hold)
		}
		require.Empty(t, story(t.history(t.b, "short", time.Time{})))
	})
}

func TestBlockingIsTheAgeOfAHoldThatOthersWaitFor(t *testing.T) {
	onFleet(t, func(t *fleet) {
		t.lead(t.a.Node, "leader")
		t.lead(t.b.Node, "leader")
		t.lock(t.a.Node, "unwanted")
		time.Sleep(time.Second)
		stuck := t.lock(t.g.Node, "stuck")
		time.Sleep(time.Second)
		require.Zero(t, t.a.Status().Stats.Blocking)
		require.Error(t, errorOf(t.c.Lock(t.within(time.Second), "stuck")))
		require.Equal(t, 2*time.Second, t.a.Status().Stats.Blocking)
		t.unlock(stuck)
		require.Zero(t, t.a.Status().Stats.Blocking)
	})
}
