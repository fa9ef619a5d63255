package membership

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const longLease = 40 * time.Second

// sent counts the messages from a to each of the others in a span. Those to and from c are lost, if it is cut off.
func (b *bench) sent(span time.Duration, cutOff bool) map[string]int {
	count := map[string]int{}
	b.cut = func(from, to string) bool {
		if from == "a" {
			count[to]++
		}
		return cutOff && (from == "c" || to == "c")
	}
	b.run(span)
	return count
}

func TestAnIdleMemberPingsAndAnswersEightTimesALease(t *testing.T) {
	b := newBenchWith(longLease, 3, "a", "b", "c")
	b.run(longLease + longLease/8)
	require.Len(t, b.nodes[0].names(), 3)
	assert.Equal(t, map[string]int{"b": 16, "c": 16}, b.sent(longLease, false))
}

func TestASearchSparesThoseThatAnswerAndSlowsDown(t *testing.T) {
	b := newBenchWith(longLease, 3, "a", "b", "c")
	b.sent(time.Second, true)
	count := b.sent(longLease, true)
	assert.Equal(t, 16, count["b"])
	assert.InDelta(t, int(longLease/searchPeriod), count["c"], 8)

	b.sent(longLease, true)
	assert.InDelta(t, int(longLease/slowSearchPeriod), b.sent(longLease, true)["c"], 1)
}
