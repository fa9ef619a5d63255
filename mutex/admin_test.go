package mutex_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/transport"
)

// connect connects to a node as the peerlock command does.
func (t *cluster) connect(node *mutex.Node) *grpc.ClientConn {
	if t.hosts["client"] == nil {
		t.hosts["client"] = t.network.Host("10.0.1.1")
	}
	conn, err := transport.Dial(t.patiently(), transport.Config{Insecure: true, Network: t.hosts["client"]}, node.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (t *cluster) client(node *mutex.Node) admin.AdminClient {
	return admin.NewAdminClient(t.connect(node))
}

// guestLease takes a lock through node a, as the peerlock command does. It returns the end of the guest lease.
func (t *cluster) guestLease(ctx context.Context, spec locks.Spec) (pb.Host_ConnectClient, time.Time) {
	stream, err := pb.NewHostClient(t.connect(t.a)).Connect(ctx)
	require.NoError(t, err)
	sent := time.Now()
	require.NoError(t, stream.Send(codec.FromGuestRequest(guests.Request{
		Hello: &guests.Hello{Session: rand.Uint64(), Name: "run", Command: true}, Calls: []guests.Call{{ID: 1, Op: guests.Acquire{Spec: spec}}},
	})))
	for {
		in, err := stream.Recv()
		require.NoError(t, err)
		msg, err := codec.ToHostMessage(in)
		require.NoError(t, err)
		if resp := msg.(*guests.Response); len(resp.Updates) > 0 && resp.Updates[0].State == locks.Held {
			require.Greater(t, resp.GuestLease, lease/2)
			return stream, sent.Add(resp.GuestLease + lease/10)
		}
	}
}

func TestAGuestLeaseOutlastsItsHold(t *testing.T) {
	job := locks.Spec{Name: "job"}
	for name, end := range map[string]func(t *cluster, hangUp func()){
		"the client falls silent": func(*cluster, func()) {},
		"the client hangs up":     func(_ *cluster, hangUp func()) { hangUp() },
		"a stray Unlock":          func(t *cluster, _ func()) { require.ErrorIs(t, t.a.Unlock("job"), mutex.ErrNotHeld) },
		"the node is cut off":     func(t *cluster, _ func()) { t.cut("a") },
		"the node closes": func(t *cluster, hangUp func()) {
			hangUp()
			t.run(t.a.Close)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, func(t *cluster) {
				ctx, hangUp := context.WithCancel(t.Context())
				defer hangUp()
				_, until := t.guestLease(ctx, job)
				end(t, hangUp)
				t.unlock(t.lock(t.b, "job"))
				require.False(t, time.Now().Before(until))
			})
		})
	}
}

func TestAGuestLeaseCoversReadersAndSemaphores(t *testing.T) {
	onCluster(t, func(t *cluster) {
		ctx, hangUp := context.WithCancel(t.Context())
		_, until := t.guestLease(ctx, locks.Spec{Name: "job", Shared: true})
		hangUp()
		t.unlock(t.lock(t.b, "job"))
		require.False(t, time.Now().Before(until))

		ctx, hangUp = context.WithCancel(t.Context())
		_, until = t.guestLease(ctx, locks.Spec{Name: "pool", Limit: 1})
		hangUp()
		t.unlock(t.must(t.b.Acquire(t.patiently(), "pool", 1)))
		require.False(t, time.Now().Before(until))
	})
}

func TestAReleaseEndsTheGuestLease(t *testing.T) {
	onCluster(t, func(t *cluster) {
		stream, until := t.guestLease(t.Context(), locks.Spec{Name: "job"})
		require.NoError(t, stream.Send(codec.FromGuestRequest(guests.Request{Bye: true})))
		t.unlock(t.lock(t.b, "job"))
		require.True(t, time.Now().Before(until))
	})
}

func TestTheCommandWaitsEvenForAMemberThatCannotHoldTheName(t *testing.T) {
	onCluster(t, func(t *cluster) {
		hold := t.lock(t.b, "job")
		client, name := t.client(t.a), []byte("job")
		delay := func() {
			t.hosts["c"].Freeze()
			time.AfterFunc(lease/8, t.hosts["c"].Thaw)
		}
		delay()
		found, err := client.Locks(t.patiently(), &admin.LocksRequest{Name: name})
		require.NoError(t, err)
		require.Empty(t, found.GetSilent())

		delay()
		found, err = client.Locks(t.patiently(), &admin.LocksRequest{Name: name, Hasty: true})
		require.NoError(t, err)
		require.Len(t, found.GetSilent(), 1)
		time.Sleep(lease)

		delay()
		ended, err := client.EvictHolds(t.patiently(), &admin.EvictHoldsRequest{Name: name})
		require.NoError(t, err)
		require.EqualValues(t, 1, ended.GetHolds())
		require.ErrorIs(t, hold.Unlock(), mutex.ErrLost)
	})
}

// A name that is too long for the wire must not reach a link, where the receiver would refuse every batch from then on.
func TestEvictingAnImpossibleGuestLeavesLockingAlone(t *testing.T) {
	onCluster(t, func(t *cluster) {
		_, err := t.client(t.a).Evict(t.patiently(), &admin.EvictRequest{Node: []byte(strings.Repeat("g", 200))})
		require.ErrorContains(t, err, "no node is called")
		t.unlock(t.lock(t.a, "job"))
		t.unlock(t.lock(t.b, "job"))
	})
}

func TestListingFitsAMessage(t *testing.T) {
	onCluster(t, func(t *cluster) {
		for _, node := range []*mutex.Node{t.a, t.b, t.c} {
			for i := range 700 {
				t.lock(node, fmt.Sprint(node.Addr(), i, strings.Repeat("\xff", 1000)))
			}
		}
		response, err := t.client(t.a).Locks(t.patiently(), &admin.LocksRequest{})
		require.NoError(t, err)
		require.True(t, response.GetTruncated())
		require.Greater(t, len(response.GetClaims()), 1400)
	})
}

func TestRecoverDropsOnlyTheNodesThatTheOperatorWasShown(t *testing.T) {
	onCluster(t, func(t *cluster) {
		client := t.client(t.c)
		t.crash("a", t.a)
		t.crash("b", t.b)
		time.Sleep(2 * lease)
		require.ErrorContains(t, errorOf(client.Evict(t.patiently(), &admin.EvictRequest{Node: []byte("a")})), "has not been dropped")
		require.ErrorContains(t, errorOf(client.Recover(t.patiently(), &admin.RecoverRequest{Missing: [][]byte{[]byte("a")}})), `"b" has gone missing too`)
		response, err := client.Recover(t.patiently(), &admin.RecoverRequest{Missing: [][]byte{[]byte("a"), []byte("b")}})
		require.NoError(t, err)
		require.Equal(t, [][]byte{[]byte("c")}, response.GetMembers())
	})
}
