package mutex_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/testbed"
	"github.com/peerlock/peerlock/mutex"
)

// withGuest runs a test on the members a, b and c, and the guest g.
func withGuest(t *testing.T, test func(t *testing.T, bed *testbed.Bed, a, b, c, g *testbed.Node)) {
	synctest.Test(t, func(t *testing.T) {
		bed := testbed.New(t)
		specs := testbed.Specs(4, func(i int) string { return "abcg"[i : i+1] })
		specs[3].Guest = true
		testbed.ConfigureGuests(specs)
		var nodes []*testbed.Node
		for _, spec := range specs {
			n, err := bed.Start(spec)
			require.NoError(t, err)
			nodes = append(nodes, n)
		}
		require.NoError(t, testbed.Ready(time.Minute, nodes...))
		time.Sleep(5 * time.Second)
		test(t, bed, nodes[0], nodes[1], nodes[2], nodes[3])
	})
}

func overviewOf(t *testing.T, n *testbed.Node, prefix string) mutex.Overview {
	t.Helper()
	o, err := n.Overview(t.Context(), prefix)
	require.NoError(t, err)
	return o
}

// whoHears maps each node whose hearing is known to the names that it hears, joined.
func whoHears(o mutex.Overview) map[string]string {
	hears := map[string]string{}
	for _, n := range o.Nodes {
		if n.Hears != nil {
			hears[n.Name] = strings.Join(n.Hears, ",")
		}
	}
	return hears
}

func TestAnOverviewIsTheSameOnMembersAndGuests(t *testing.T) {
	withGuest(t, func(t *testing.T, _ *testbed.Bed, a, b, c, g *testbed.Node) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		hold, err := g.Lock(mutex.WithNote(ctx, "\xffnote"), "invoice/\xfe")
		require.NoError(t, err)
		go func() { _, _ = b.Lock(ctx, "invoice/\xfe") }()
		for _, n := range []*testbed.Node{g, c} {
			go func() {
				_ = n.Lead(ctx, "scheduler", func(ctx context.Context, _ *mutex.Hold) error { <-ctx.Done(); return nil })
			}()
			go func() {
				_ = n.Share(ctx, "shards", 4, func(ctx context.Context, _ int, _ *mutex.Hold) error { <-ctx.Done(); return nil })
			}()
			time.Sleep(10 * time.Second)
		}

		for _, n := range []*testbed.Node{a, g} {
			o := overviewOf(t, n, "")
			require.True(t, o.Status.Ready)
			require.Equal(t, map[string]string{"a": "b,c", "b": "a,c", "c": "a,b"}, whoHears(o))
			require.Len(t, o.Nodes, 4)
			require.Equal(t, "g", o.Nodes[3].Name)
			require.Equal(t, 5, o.Nodes[3].Held, "the invoice, the election, two parts and the registry")

			require.Len(t, o.Locks, 1)
			holder, waiter := o.Locks[0].Claims[0], o.Locks[0].Claims[1]
			if holder.State != "held" { // Both are equally old.
				holder, waiter = waiter, holder
			}
			require.Equal(t, mutex.Claim{
				Name: "invoice/\xfe", Node: "g", Host: o.Nodes[3].Host, Note: "\xffnote", State: "held", Fence: hold.Fence(), Since: holder.Since,
			}, holder)
			require.Equal(t, "b waiting", waiter.Node+" "+waiter.State)

			require.Len(t, o.Leaders, 1)
			require.Equal(t, "g", o.Leaders[0].Claims[0].Node)
			require.Equal(t, 1, o.Leaders[0].Waiters)

			require.Len(t, o.Shares, 2)
			require.ElementsMatch(t, []int{0, 1, 2, 3}, append(o.Shares[0].Parts, o.Shares[1].Parts...))
			require.Equal(t, mutex.ShareSummary{Name: "shards", Node: "c", Count: 4, Held: 2, Parts: o.Shares[0].Parts}, o.Shares[0])

			require.Len(t, overviewOf(t, n, "shards/3").Locks, 1)
		}
	})
}

func TestAnOverviewShowsOneDeadLinkFromEveryMember(t *testing.T) {
	withGuest(t, func(t *testing.T, bed *testbed.Bed, a, b, c, _ *testbed.Node) {
		bed.Net.Cut(a.Host, b.Host)
		time.Sleep(20 * time.Second)
		ready := 0
		for _, n := range []*testbed.Node{a, b, c} {
			if o := overviewOf(t, n, ""); o.Status.Ready {
				ready++
				require.Equal(t, map[string]string{"a": "c", "b": "c", "c": "a,b"}, whoHears(o), n.Spec.Name)
			}
		}
		require.Equal(t, 2, ready)
	})
}

func TestAGuestsOverviewOutlivesItsHostAndTheQuorum(t *testing.T) {
	withGuest(t, func(t *testing.T, _ *testbed.Bed, a, b, c, g *testbed.Node) {
		members := map[string]*testbed.Node{"a": a, "b": b, "c": c}
		loseHost := func() {
			host := overviewOf(t, g, "").Status.Name
			members[host].Freeze()
			delete(members, host)
		}
		loseHost()
		require.Contains(t, members, overviewOf(t, g, "").Status.Name)

		for _, n := range members {
			n.Crash()
			delete(members, n.Spec.Name)
			break
		}
		time.Sleep(time.Minute)
		for range 20 {
			o := overviewOf(t, g, "")
			require.Contains(t, members, o.Status.Name)
			require.False(t, o.Status.Ready)
			require.NotEmpty(t, o.Status.Why)
			time.Sleep(700 * time.Millisecond)
		}

		loseHost()
		_, err := g.Overview(t.Context(), "")
		require.ErrorIs(t, err, mutex.ErrNoQuorum)
	})
}

func TestOverviewRefusesALongPrefixAndAClosedNode(t *testing.T) {
	withGuest(t, func(t *testing.T, _ *testbed.Bed, a, _, _, g *testbed.Node) {
		for _, n := range []*testbed.Node{g, a} {
			_, err := n.Overview(t.Context(), strings.Repeat("n", 1025))
			require.ErrorContains(t, err, "no name has more than 1024")
			overviewOf(t, n, "")
			require.NoError(t, n.Close())
			_, err = n.Overview(t.Context(), "")
			require.ErrorIs(t, err, mutex.ErrClosed)
		}
	})
}

func TestALocalNodeHasAnOverview(t *testing.T) {
	node, err := mutex.Start(mutex.Config{Local: true, Name: "laptop"})
	require.NoError(t, err)
	defer node.Close()
	hold, err := node.Lock(t.Context(), "a")
	require.NoError(t, err)
	defer hold.Unlock()
	o, err := node.Overview(t.Context(), "")
	require.NoError(t, err)
	require.Equal(t, []mutex.NodeSummary{{Name: "laptop", Addr: o.Nodes[0].Addr, Member: true, Hears: []string{}, Held: 1}}, o.Nodes)
	require.Equal(t, "laptop", o.Locks[0].Claims[0].Node)
}
