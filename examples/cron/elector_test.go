package main

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

func startElected(t *testing.T, e gocron.Elector) gocron.Scheduler {
	s, err := gocron.NewScheduler(gocron.WithDistributedElector(e))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Shutdown()) })
	s.Start()
	return s
}

// A countingElector counts how often an elector answers that another replica leads.
type countingElector struct {
	*elector
	notLeader *atomic.Int32
}

func (e countingElector) IsLeader(ctx context.Context) error {
	err := e.elector.IsLeader(ctx)
	if errors.Is(err, mutex.ErrLocked) {
		e.notLeader.Add(1)
	}
	return err
}

// This test is the case "3 schedulers with elector" of gocron's TestScheduler_WithDistributed. Gocron does not export
// that test, so its job and its checks are repeated here, with one elector for each scheduler.
func TestTheElectorPassesGocronsTest(t *testing.T) {
	onCluster(t, func(t *testing.T, cluster *mutextest.Cluster) {
		var runs, notLeader atomic.Int32
		for i := range 3 {
			s := startElected(t, countingElector{&elector{node: cluster.Node(i), name: "cron"}, &notLeader})
			_, err := s.NewJob(gocron.DurationJob(time.Second), gocron.NewTask(func() {
				time.Sleep(100 * time.Millisecond)
				runs.Add(1)
			}), gocron.WithStartAt(gocron.WithStartImmediately()), gocron.WithLimitedRuns(1))
			require.NoError(t, err)
		}
		time.Sleep(900 * time.Millisecond)
		require.EqualValues(t, 1, runs.Load())
		require.EqualValues(t, 2, notLeader.Load())
	})
}

func TestOnlyTheElectedReplicaRunsJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 3)
		var runs [2]atomic.Int32
		for i := range runs {
			s := startElected(t, &elector{node: cluster.Node(i), name: "cron"})
			_, err := s.NewJob(gocron.DurationJob(time.Minute), gocron.NewTask(func() { runs[i].Add(1) }))
			require.NoError(t, err)
			time.Sleep(time.Second)
		}
		time.Sleep(150 * time.Second)
		require.Equal(t, []int32{2, 0}, []int32{runs[0].Load(), runs[1].Load()})
		cluster.Cut(0)
		time.Sleep(time.Minute)
		require.Equal(t, []int32{2, 1}, []int32{runs[0].Load(), runs[1].Load()})
	})
}

func TestALeaderLeadsUntilItResigns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 3)
		a, b := &elector{node: cluster.Node(0), name: "cron"}, &elector{node: cluster.Node(1), name: "cron"}
		ctx, cancel := context.WithCancel(t.Context())
		require.NoError(t, a.IsLeader(ctx))
		cancel()
		require.ErrorIs(t, a.IsLeader(ctx), context.Canceled)
		b.resign()
		require.ErrorIs(t, b.IsLeader(t.Context()), mutex.ErrLocked)
		a.resign()
		require.NoError(t, b.IsLeader(t.Context()))
		require.ErrorIs(t, a.IsLeader(t.Context()), mutex.ErrLocked)
	})
}

func TestAReplicaThatLostTheLeadCanLeadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 3)
		var runs atomic.Int32
		s := startElected(t, &elector{node: cluster.Node(0), name: "cron"})
		_, err := s.NewJob(gocron.DurationJob(time.Minute), gocron.NewTask(func() { runs.Add(1) }))
		require.NoError(t, err)
		time.Sleep(70 * time.Second)
		require.EqualValues(t, 1, runs.Load())

		cluster.Cut(0)
		time.Sleep(10 * time.Second)
		cluster.Heal()
		time.Sleep(50 * time.Second)
		require.EqualValues(t, 2, runs.Load())
	})
}
