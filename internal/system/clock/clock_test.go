package clock

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A machine has the three clocks of a real one.
type machine struct {
	monotonic, wall, boot time.Duration
	slowReads             int
	stalls                int // How many of the next slow readings are descheduled for a second.
}

func (m *machine) run(d time.Duration) {
	m.monotonic += d
	m.suspend(d)
}

func (m *machine) suspend(d time.Duration) {
	m.wall += d
	m.boot += d
}

func start() (*machine, *Clock) {
	m := &machine{wall: 1000 * time.Hour, boot: time.Hour}
	c := newClock(func() (_, _ time.Duration) { return m.monotonic, m.wall }, func() time.Duration {
		if m.slowReads++; m.stalls > 0 {
			m.stalls--
			m.run(time.Second)
		}
		return m.boot
	})
	m.slowReads = 0
	return m, c
}

func TestSuspendCounts(t *testing.T) {
	m, c := start()
	m.run(time.Second)
	assert.Equal(t, time.Second, c.Now())
	assert.Zero(t, m.slowReads)

	m.suspend(time.Minute)
	assert.Equal(t, time.Minute+time.Second, c.Now())
	m.run(time.Second)
	assert.Equal(t, time.Minute+2*time.Second, c.Now())
	assert.Equal(t, 1, m.slowReads)
}

func TestShortSuspendsAddUp(t *testing.T) {
	m, c := start()
	for range 100 {
		require.InDelta(t, m.boot-time.Hour, c.Now(), float64(tolerance))
		m.suspend(tolerance / 3)
	}
}

func TestStepsOfTheWallClockDoNotCount(t *testing.T) {
	m, c := start()
	for _, step := range []time.Duration{time.Hour, -1001 * time.Hour, time.Millisecond} {
		m.wall += step
		assert.Zero(t, c.Now())
	}
	m.suspend(time.Minute)
	m.wall -= time.Hour
	assert.Equal(t, time.Minute, c.Now(), "a step hides no suspend")
}

func TestBeingDescheduledIsNotSuspend(t *testing.T) {
	m, c := start()
	m.wall, m.stalls = m.wall+time.Hour, 3
	c.Now()
	assert.Equal(t, 3*time.Second, c.Now())
}

func TestWithNoSlowClockTheWallIsIgnored(t *testing.T) {
	c := newClock(func() (_, _ time.Duration) { return time.Second, time.Hour }, nil)
	assert.Equal(t, time.Second, c.Now())
}

func TestVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New()
		assert.Zero(t, c.Now())
		time.Sleep(24 * time.Hour)
		assert.Equal(t, 24*time.Hour, c.Now())
	})
}

func TestTheRealClockNeverGoesBack(t *testing.T) {
	c := New()
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			var last time.Duration
			for range 2000 {
				c.skew.Store(0) // As if the wall clock had stepped.
				now := c.Now()
				assert.GreaterOrEqual(t, now, last)
				last = now
			}
		})
	}
	readers.Wait()
	assert.Zero(t, c.suspended.Load())
}

func BenchmarkNow(b *testing.B) {
	c := New()
	for b.Loop() {
		c.Now()
	}
}
