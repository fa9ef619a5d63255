package background

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/internal/testkit/bubble"
)

func TestAnAlarmRingsAgainUntilItIsSetAnew(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		var rings atomic.Int64
		alarm := NewAlarm(8, time.Second, func() { rings.Add(1) })
		defer alarm.Stop()
		ringsAfter := func(d time.Duration) int64 {
			time.Sleep(d)
			synctest.Wait()
			return rings.Swap(0)
		}
		assert.Zero(t, ringsAfter(2*time.Hour))
		alarm.Set(time.Minute)
		assert.Zero(t, ringsAfter(time.Minute-1))
		assert.EqualValues(t, 3, ringsAfter(2*time.Second+1))
		alarm.Set(1<<63 - 1)
		assert.Zero(t, ringsAfter(time.Hour))
	})
}

func TestASerialRunsTasksInOrderAndKeepsNoSubmitterWaiting(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, release := NewSerial(2), make(chan struct{})
		var order []int
		var first sync.WaitGroup
		first.Go(func() { s.Wait(func() { <-release }) })
		synctest.Wait()
		for i := range 3 {
			s.TryDo(func() func() {
				order = append(order, i)
				return nil
			})
		}
		close(release)
		first.Wait()
		assert.Equal(t, []int{0, 1}, order, "the third found the queue full")
	})
}

func TestWorkAfterATaskHoldsUpNoOtherTask(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s, release := NewSerial(1), make(chan struct{})
		go s.Do(func() func() { return func() { <-release } })
		synctest.Wait()
		ran := false
		s.Wait(func() { ran = true })
		close(release)
		assert.True(t, ran)
	})
}

func TestNoTaskOverlapsOrIsLeftBehind(t *testing.T) {
	s, count := NewSerial(4), 0
	var submitters sync.WaitGroup
	for range 8 {
		submitters.Go(func() {
			for range 1000 {
				s.Do(func() func() {
					count++
					return nil
				})
			}
		})
	}
	submitters.Wait()
	assert.Equal(t, 8000, count)
}
