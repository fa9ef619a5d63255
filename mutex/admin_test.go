package mutex_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/transport"
)

// client connects to a node as the peerlock command does.
func (t *cluster) client(node *mutex.Node) admin.AdminClient {
	if t.hosts["client"] == nil {
		t.hosts["client"] = t.network.Host("10.0.1.1")
	}
	conn, err := transport.Dial(t.patiently(), transport.Config{Insecure: true, Network: t.hosts["client"]}, node.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return admin.NewAdminClient(conn)
}

func (t *cluster) askFor(ctx context.Context, client admin.AdminClient, acquire *admin.Acquire) admin.Admin_HoldClient {
	stream, err := client.Hold(ctx)
	require.NoError(t, err)
	_ = stream.Send(&admin.HoldRequest{Step: &admin.HoldRequest_Acquire{Acquire: acquire}}) // Recv tells of a refusal.
	return stream
}

// promised takes a lock through a, and returns the time up to which it was promised.
func (t *cluster) promised(ctx context.Context, acquire *admin.Acquire) (admin.Admin_HoldClient, time.Time) {
	stream := t.askFor(ctx, t.client(t.a), acquire)
	response, err := stream.Recv()
	require.NoError(t, err)
	require.Positive(t, response.GetGranted().GetFence())
	sent := time.Now()
	require.NoError(t, stream.Send(&admin.HoldRequest{Step: &admin.HoldRequest_Renew{Renew: &admin.Renew{}}}))
	response, err = stream.Recv()
	require.NoError(t, err)
	certain := time.Duration(response.GetPromise().GetCertain())
	require.Greater(t, certain, lease/2)
	return stream, sent.Add(certain)
}

func TestPromiseToAClientOutlastsItsHold(t *testing.T) {
	job := &admin.Acquire{Name: []byte("job")}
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
				_, until := t.promised(ctx, job)
				end(t, hangUp)
				t.unlock(t.lock(t.b, "job"))
				require.False(t, time.Now().Before(until))
			})
		})
	}
}

func TestPromiseCoversReadersAndSemaphores(t *testing.T) {
	onCluster(t, func(t *cluster) {
		ctx, hangUp := context.WithCancel(t.Context())
		_, until := t.promised(ctx, &admin.Acquire{Name: []byte("job"), Shared: true})
		hangUp()
		t.unlock(t.lock(t.b, "job"))
		require.False(t, time.Now().Before(until))

		ctx, hangUp = context.WithCancel(t.Context())
		_, until = t.promised(ctx, &admin.Acquire{Name: []byte("pool"), Limit: 1})
		hangUp()
		t.unlock(t.must(t.b.Acquire(t.patiently(), "pool", 1)))
		require.False(t, time.Now().Before(until))
	})
}

func TestReleaseCancelsThePromise(t *testing.T) {
	onCluster(t, func(t *cluster) {
		stream, until := t.promised(t.Context(), &admin.Acquire{Name: []byte("job")})
		require.NoError(t, stream.Send(&admin.HoldRequest{Step: &admin.HoldRequest_Release{Release: &admin.Release{}}}))
		t.unlock(t.lock(t.b, "job"))
		require.True(t, time.Now().Before(until))
	})
}

func TestTheCommandWaitsForALateMemberThatHasNoPartInTheName(t *testing.T) {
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

func TestClientsAreBounded(t *testing.T) {
	onCluster(t, func(t *cluster) {
		hold := t.lock(t.a, "job")
		ctx, hangUp := context.WithCancel(t.Context())
		for range 16 {
			client := t.client(t.a)
			for range 64 {
				t.askFor(ctx, client, &admin.Acquire{Name: []byte("job")})
			}
		}
		synctest.Wait()
		require.Equal(t, 1024, t.a.Status().Stats.Waiting)
		client := t.client(t.a)
		require.Equal(t, codes.ResourceExhausted, status.Code(errorOf(t.askFor(ctx, client, &admin.Acquire{Name: []byte("other")}).Recv())))
		require.NoError(t, errorOf(client.Status(ctx, &admin.StatusRequest{})), "an operator can still look")

		hangUp()
		synctest.Wait()
		require.Zero(t, t.a.Status().Stats.Waiting)
		t.unlock(hold)
		for _, senseless := range []*admin.Acquire{nil, {Name: []byte("x"), Limit: 1 << 31}, {Name: []byte("x"), Try: true, Shared: true}} {
			require.Equal(t, codes.InvalidArgument, status.Code(errorOf(t.askFor(t.Context(), client, senseless).Recv())))
		}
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

func TestRecoverGivesUpOnlyWhomTheOperatorWasTold(t *testing.T) {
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
