package membership

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestALoneNodeWithNoDiskFollowsTheClockInOneView(t *testing.T) {
	b := newBench(1, "a")
	b.change(func(c *Config) { c.Disk = false })
	b.run(formingTime)
	a := b.nodes[0]
	a.wall = 1.8e18
	b.newView(a)
	assert.Greater(t, a.view().Base, int64(1.8e18), "the view did not follow the clock")
}

func TestANodeThatHasBackedOffReadsAgainWhenAClusterCouldForm(t *testing.T) {
	b := rosterBench("a", "b")
	b.roster = []string{"a", "x"}
	b.run(longestBackoff + time.Second)

	b.roster = []string{"a", "b"}
	b.run(3 * testLease)
	b.requireGranting(t, b.nodes...)
}
