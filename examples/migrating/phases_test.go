//go:build unix

package migrating

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

// A call is one call of locker.do on the test's name. Its work lasts until finish is called.
type call struct {
	began  chan context.Context // began gets the context of the work.
	finish func() error         // finish lets the work return, and returns the error of do.
}

func begin(t *testing.T, l locker) call {
	began, stop, result := make(chan context.Context, 1), make(chan struct{}), make(chan error, 1)
	go func() {
		result <- l.do(t.Context(), t.Name(), func(ctx context.Context, _ fences) error {
			began <- ctx
			<-stop
			return nil
		})
	}()
	return call{began, func() error {
		close(stop)
		return receive(t, result)
	}}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing happened")
	}
	return value
}

// beginsAtOnce reports whether the work of a call begins, or whether either lock shows that the call waits.
func beginsAtOnce(t *testing.T, c call, old client, node *mutex.Node) bool {
	eventually(t, func() error {
		seen, err := node.Inspect(t.Context(), t.Name())
		require.NoError(t, err)
		// A call also waits briefly for a free name, so there must be a holder too.
		has := func(state string) bool {
			return slices.ContainsFunc(seen.Claims, func(c mutex.Claim) bool { return c.State == state })
		}
		if len(c.began) > 0 || old.waits(t.Name()) || (has("held") && has("waiting")) {
			return nil
		}
		return errors.New("the call neither works nor waits")
	})
	return len(c.began) > 0
}

// TestMoving shares its servers and its cluster among its subtests. Each replica has its own node and its own client.
func TestMoving(t *testing.T) {
	redis, etcd, postgres := startRedis(t), startEtcd(t), startPostgres(t)
	libraries := []struct {
		name    string
		connect library
	}{{"redsync", redis.redsync}, {"redislock", redis.redislock}, {"etcd", etcd.concurrency}, {"postgres", postgres.advisory}}
	const members = 3 // The other nodes are guests, one for each library to crash.
	cluster := mutextest.New(t, members+len(libraries), func(c *mutex.Config) { c.Guest = c.Name >= fmt.Sprint("node", members) })

	for i, library := range libraries {
		t.Run(library.name, func(t *testing.T) {
			testEachPairOfPhases(t, cluster, library.connect)
			t.Run("losing the old lock ends the work", func(t *testing.T) { testLosingTheOldLock(t, cluster, library.connect) })
			t.Run("losing the hold ends the work", func(t *testing.T) { testLosingTheHold(t, cluster, members+i, library.connect) })
		})
	}
	t.Run("fences", func(t *testing.T) { testFences(t, cluster, etcd, postgres) })
	t.Run("billBefore", func(t *testing.T) {
		conn := redis.connect(t)
		locked := func() bool { return conn.Exists(t.Context(), "billing").Val() == 1 }
		declined := errors.New("declined")
		require.ErrorIs(t, billBefore(t.Context(), redsync.New(goredis.NewPool(conn)), func(context.Context) error {
			require.True(t, locked())
			return declined
		}), declined)
		require.False(t, locked())
	})
}

// Two replicas overlap only if a phase is skipped, so that one is in "old" and the other in "new".
func testEachPairOfPhases(t *testing.T, cluster *mutextest.Cluster, connect library) {
	phases := []string{"old", "both", "new"}
	for i, firstPhase := range phases {
		for j, secondPhase := range phases {
			t.Run(firstPhase+" then "+secondPhase, func(t *testing.T) {
				old := connect(t, time.Minute)
				first := begin(t, locker{firstPhase, connect(t, time.Minute).lock, cluster.Node(0)})
				receive(t, first.began)
				second := begin(t, locker{secondPhase, old.lock, cluster.Node(1)})
				skipped := max(i-j, j-i) > 1
				require.Equal(t, skipped, beginsAtOnce(t, second, old, cluster.Node(2)), "whether both replicas work at once")
				require.NoError(t, first.finish())
				receive(t, second.began)
				require.NoError(t, second.finish())
			})
		}
	}
}

func testLosingTheOldLock(t *testing.T, cluster *mutextest.Cluster, connect library) {
	old := connect(t, 2*time.Second)
	both := begin(t, locker{"both", old.lock, cluster.Node(0)})
	work := receive(t, both.began)
	old.remove(t.Name())
	receive(t, work.Done())
	require.ErrorIs(t, context.Cause(work), errOldLockLost)
	require.NotErrorIs(t, context.Cause(work), errNotRenewed, "the server's answer must end the work")

	_, err := cluster.Node(1).TryLock(t.Context(), t.Name())
	require.ErrorIs(t, err, mutex.ErrLocked, "the hold must last until the work returns")
	require.ErrorIs(t, both.finish(), errOldLockLost)
}

func testLosingTheHold(t *testing.T, cluster *mutextest.Cluster, guest int, connect library) {
	both := begin(t, locker{"both", connect(t, time.Minute).lock, cluster.Node(guest)})
	work := receive(t, both.began)
	cluster.Crash(guest)
	receive(t, work.Done())

	old := connect(t, time.Minute)
	next := begin(t, locker{phase: "old", old: old.lock})
	require.False(t, beginsAtOnce(t, next, old, cluster.Node(2)), "the old lock must last until the work returns")
	require.ErrorIs(t, both.finish(), mutex.ErrLost)
	receive(t, next.began)
	require.NoError(t, next.finish())
}

// A store that has seen etcd's revisions takes each holder's write, and then refuses the holder before it. That is so
// through both rollouts, while phases alternate, and through the way back.
func testFences(t *testing.T, cluster *mutextest.Cluster, etcd etcdServer, postgres postgresServer) {
	ctx, db, old := t.Context(), postgres.connect(t), etcd.concurrency(t, time.Minute)
	for _, statement := range []string{
		"CREATE TABLE accounts (id TEXT, balance BIGINT, fence BIGINT)", "INSERT INTO accounts VALUES ('a', 0, 0)", addFenceColumn,
	} {
		_, err := db.Exec(ctx, statement)
		require.NoError(t, err)
	}
	var holders []fences
	for i, phase := range []string{"old", "old", "both", "old", "both", "both", "new", "both", "new", "new", "both", "old"} {
		require.NoError(t, locker{phase, old.lock, cluster.Node(i % 2)}.do(ctx, "a", func(ctx context.Context, f fences) error {
			holders = append(holders, f)
			return setBalance(ctx, db, "a", int64(i), f)
		}), "holder %d, in phase %s", i, phase)
		if i > 0 {
			require.ErrorIs(t, setBalance(ctx, db, "a", -1, holders[i-1]), errRefused, "holder %d is stale", i-1)
		}
	}

	// With one column for both kinds of fence, a single fence of peerlock would shut out every later revision.
	require.NoError(t, setBalance(ctx, db, "a", 0, fences{old: holders[2].peerlock}))
	require.ErrorIs(t, locker{phase: "old", old: old.lock}.do(ctx, "a", func(ctx context.Context, f fences) error {
		return setBalance(ctx, db, "a", 0, f)
	}), errRefused)
}

func TestAnUnknownPhaseRunsNothing(t *testing.T) {
	require.EqualError(t, locker{phase: "bth"}.do(t.Context(), "a", nil), `unknown phase "bth": use old, both or new`)
}
