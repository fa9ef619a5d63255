package membership

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

func TestMostViewsNeedNoWrite(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a := b.nodes[0]
	writes, epoch := a.writes, a.view().Epoch
	for range 100 {
		b.newView(a)
	}
	require.Equal(t, epoch+100, a.view().Epoch)
	assert.LessOrEqual(t, a.writes-writes, 4)
}

func TestNoViewUsesFencesThatHalfOfTheSeedsHaveNotSaved(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a := b.nodes[0]
	tenure := a.last.Standing.Tenure
	b.nodes[1].diskFull, b.nodes[2].diskFull = true, true
	for range 100 {
		b.newView(a)
		require.LessOrEqual(t, a.view().Base+wire.FenceRange, b.nodes[1].saved.Floor, "a restart could reuse fences")
	}
	assert.Contains(t, a.Report(b.now).Warnings, "b cannot save to its DataDir; free or repair its disk")
	assert.Contains(t, b.nodes[1].Report(b.now).Warnings[0], "no space left on device")

	stuck := a.view().Epoch
	b.nodes[1].diskFull = false
	b.run(testLease / 2)
	assert.Greater(t, a.view().Epoch, stuck)
	assert.Equal(t, tenure, a.last.Standing.Tenure, "full disks have cost the holds")
}

func TestASeedCountsOnlyOnceItHasSavedTheList(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a, second := b.nodes[0], b.nodes[1]
	b.need(second, wire.Needs{Leave: true})
	b.run(testLease / 2)
	second.diskFull = true
	b.restart(second, nil)
	b.run(testLease / 2)
	b.requireGranting(t, second)

	b.kill(b.nodes[2])
	b.run(testLease)
	b.run(testLease, b.neverGrants(t, a, second))
	assert.Contains(t, a.Report(b.now).Why, "b cannot save to its DataDir")
	second.diskFull = false
	b.run(testLease / 2)
	b.requireGranting(t, a, second)
}

func TestAVoteIsSavedBeforeItIsSent(t *testing.T) {
	b := newBench(2, "a", "b")
	b.run(testLease)
	b.nodes[1].diskFull = true
	b.run(testLease, func() { require.Nil(t, b.nodes[0].view(), "founded with a vote that may be forgotten") })
}

func TestADataDirThatIsLostIsWrittenAgain(t *testing.T) {
	b := formed(t, "a")
	a := b.nodes[0]
	before := a.saved
	a.saved = nil
	a.DiskLost(b.now, errors.New("deleted"))
	assert.Contains(t, a.Report(b.now).Warnings[0], "deleted")
	b.step(a)
	assert.Equal(t, before, a.saved)
	assert.Empty(t, a.Report(b.now).Warnings)
	b.requireGranting(t, a)
}

func TestAWriteThatHangsIsNamed(t *testing.T) {
	m := newBench(1, "a").nodes[0].Machine
	require.NotNil(t, m.Step(0).Save)
	require.Nil(t, m.Step(2*testLease).Save, "a second write would overtake the first")
	assert.Contains(t, m.Report(2*testLease).Why, "a write has not ended")
}

func TestFoundersUseTheLatestClockAmongThem(t *testing.T) {
	b := newBench(2, "a", "b")
	b.nodes[1].wall = 1.8e18
	b.run(formingTime)
	assert.Greater(t, b.nodes[0].view().Base, int64(1.8e18))
}

func TestAClockThatSays1970GivesPositiveFences(t *testing.T) {
	b := newBench(1, "a")
	b.nodes[0].wall = -int64(time.Hour)
	b.run(formingTime)
	assert.Positive(t, b.nodes[0].view().Base)
}

func TestWithNoDiskTheFencesCatchUpWithTheClock(t *testing.T) {
	b := newBench(3, "a", "b", "c")
	b.change(func(c *Config) { c.Disk = false })
	b.run(time.Minute)
	a := b.nodes[0]
	b.newView(a)
	assert.GreaterOrEqual(t, a.view().Base, int64(time.Minute), "a view did not follow the clock")

	tenure := a.last.Standing.Tenure
	for _, n := range b.nodes {
		n.wall = 1.8e18
	}
	b.run(11 * testLease)
	assert.Greater(t, a.view().Base, int64(1.8e18), "no view followed the step of the clock")
	assert.Equal(t, tenure, a.last.Standing.Tenure)

	epoch := a.view().Epoch
	b.run(30 * time.Minute)
	assert.Equal(t, epoch+3, a.view().Epoch, "such views come at ever longer intervals")
}

func TestANewcomerFromAnotherClusterRaisesTheFences(t *testing.T) {
	const floor = 1 << 60
	b := formed(t, "a", "b", "c")
	d := b.add("d", 0)
	b.restart(d, &wire.State{Name: "d", Memory: wire.Memory{Floor: floor}})
	b.run(testLease / 2)
	b.requireGranting(t, d)
	assert.GreaterOrEqual(t, d.view().Base, int64(floor))
}
