package mutex_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/mutex"
)

// A fleet is the members a, b and c, and the guest g. The guest knows only a at first, so a is its host.
type fleet struct {
	*cluster
	a, b, c, g *testbed.Node
}

func onFleet(t *testing.T, test func(t *fleet), options ...option) {
	synctest.Test(t, func(t *testing.T) {
		bed := testbed.New(t)
		f := &fleet{cluster: &cluster{T: t, bed: bed, network: bed.Net}}
		allow := append([]option{func(c *mutex.Config) { c.AllowGuests = true }}, options...)
		f.a, f.b, f.c = f.boot("a", allow...), f.boot("b", allow...), f.boot("c", allow...)
		f.ready(f.a.Node, f.b.Node, f.c.Node)
		f.g = f.boot("g", func(c *mutex.Config) { c.Guest, c.Join, c.Bind, c.Expect = true, c.Join[:1], "", 0 })
		f.ready(f.g.Node)
		time.Sleep(lease)
		test(f)
	})
}

func (t *fleet) boot(name string, options ...option) *testbed.Node {
	node, err := t.bed.Start(t.spec(name), options...)
	require.NoError(t, err)
	return node
}

func (t *fleet) separate(node *testbed.Node, from ...*testbed.Node) {
	for _, other := range from {
		t.network.Cut(node.Host, other.Host)
	}
}

func pause(node *testbed.Node, d time.Duration) {
	node.Freeze()
	time.Sleep(d)
	node.Thaw()
}

func reasonOf(t testing.TB, err error) mutex.LossReason {
	t.Helper()
	require.ErrorIs(t, err, mutex.ErrLost)
	lost, ok := errors.AsType[*mutex.LostError](err)
	require.True(t, ok, err)
	return lost.Reason
}

func TestALossHasItsReason(t *testing.T) {
	for name, c := range map[string]struct {
		fault         func(t *fleet)
		member, guest mutex.LossReason
	}{
		"a cut of all links":      {func(t *fleet) { t.separate(t.a, t.b, t.c, t.g) }, mutex.NoQuorum, mutex.HostLost},
		"a cut from the members":  {func(t *fleet) { t.separate(t.a, t.b, t.c) }, mutex.NoQuorum, mutex.NoQuorum},
		"a long pause":            {func(t *fleet) { pause(t.a, 5*lease) }, mutex.Paused, mutex.HostLost},
		"a pause of one lease":    {func(t *fleet) { pause(t.a, lease) }, mutex.Paused, mutex.HostLost},
		"a pause of the guest":    {func(t *fleet) { pause(t.g, lease*3/4) }, "", mutex.Paused},
		"the death of the others": {func(t *fleet) { t.b.Crash(); t.c.Crash() }, mutex.NoQuorum, mutex.NoQuorum},
		"a cut after a harmless pause": {func(t *fleet) {
			pause(t.a, lease*2/5)
			time.Sleep(lease)
			t.separate(t.a, t.b, t.c, t.g)
		}, mutex.NoQuorum, mutex.HostLost},
	} {
		t.Run(name, func(t *testing.T) {
			onFleet(t, func(t *fleet) {
				holds := map[*testbed.Node]*mutex.Hold{t.a: t.lock(t.a.Node, "x"), t.g: t.lock(t.g.Node, "y")}
				c.fault(t)
				time.Sleep(2 * lease)
				for node, want := range map[*testbed.Node]mutex.LossReason{t.a: c.member, t.g: c.guest} {
					if want == "" {
						require.NoError(t, holds[node].Err())
						continue
					}
					require.Equal(t, want, reasonOf(t, holds[node].Err()), node.Spec.Name)
					require.Equal(t, want, reasonOf(t, holds[node].Unlock()))
					require.Positive(t, node.Status().Stats.LossReasons[want])
				}
			})
		})
	}
}

func TestDoAndTheLogHaveTheReason(t *testing.T) {
	core, logs := observer.New(zap.WarnLevel)
	onFleet(t, func(t *fleet) {
		for _, node := range []*testbed.Node{t.a, t.g} {
			err := node.Do(t.patiently(), "x", func(ctx context.Context, hold *mutex.Hold) error {
				hold.ExpireAfter(time.Second)
				<-ctx.Done()
				return context.Cause(ctx)
			})
			lost, _ := errors.AsType[*mutex.LostError](err)
			require.Equal(t, &mutex.LostError{Name: "x", Reason: mutex.Expired}, lost)
		}
		require.Equal(t, "expired", logs.FilterMessage("holds lost").All()[0].ContextMap()["reason"])
	}, func(c *mutex.Config) { c.Logger = zap.New(core) })
}

func TestAnUnlistedMemberSaysSo(t *testing.T) {
	var first atomic.Int32
	onFleet(t, func(t *fleet) {
		member, guest := t.lock(t.a.Node, "x"), t.lock(t.g.Node, "y")
		first.Store(1)
		time.Sleep(3 * lease)
		require.Equal(t, mutex.Unlisted, reasonOf(t, member.Err()))
		require.Equal(t, mutex.Unlisted, reasonOf(t, guest.Err()))
	}, func(c *mutex.Config) {
		all := c.Join
		c.Expect, c.Join, c.Roster = 0, nil, func(context.Context) ([]string, error) { return all[first.Load():], nil }
	})
}

func TestAGuestReportsTheMarginOfItsCluster(t *testing.T) {
	onFleet(t, func(t *fleet) {
		for _, node := range []*testbed.Node{t.a, t.g} {
			require.Equal(t, 1, node.Status().CanLose)
			require.Empty(t, node.Status().Warnings)
		}
		t.c.Crash()
		time.Sleep(lease * 3 / 4)
		for _, node := range []*testbed.Node{t.a, t.g} {
			s := node.Status()
			require.True(t, s.Ready)
			require.Zero(t, s.CanLose)
			require.Contains(t, s.Warnings[0], "no margin")
		}
	})
}
