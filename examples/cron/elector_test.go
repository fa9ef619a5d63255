package main

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex/mutextest"
)

func TestOnlyTheElectedReplicaRunsJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 3)
		var runs [2]atomic.Int32
		for i := range runs {
			e := new(elector)
			go func() { _ = e.campaign(t.Context(), cluster.Node(i)) }()
			synctest.Wait()
			scheduler, err := gocron.NewScheduler(gocron.WithDistributedElector(e))
			require.NoError(t, err)
			_, err = scheduler.NewJob(gocron.DurationJob(time.Minute), gocron.NewTask(func() { runs[i].Add(1) }))
			require.NoError(t, err)
			scheduler.Start()
			defer func() { require.NoError(t, scheduler.Shutdown()) }()
		}
		time.Sleep(150 * time.Second)
		require.Equal(t, []int32{2, 0}, []int32{runs[0].Load(), runs[1].Load()})
		cluster.Cut(0)
		time.Sleep(time.Minute)
		require.Equal(t, []int32{2, 1}, []int32{runs[0].Load(), runs[1].Load()})
	})
}
