package membership

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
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

func TestHeartbeatsAllocateNothingInLentMemory(t *testing.T) {
	b := formed(t, "a", "b", "c")
	a := b.nodes[0]
	b.holdStreams("a")
	b.run(testLease)

	// Node a runs alone from here on. The others answer each of its datagrams, and ping it in turn.
	const runs = 20
	sends, answers := make([]wire.Outgoing, 0, 8), make([]wire.Outgoing, 0, 8)
	standings, used := make([]wire.Standing, 8*runs), 0
	serial, tenure := uint64(1<<32), a.last.Standing.Tenure
	step := func(c *wire.Control, sends []wire.Outgoing) {
		a.Lend(sends, &standings[used])
		if used++; c != nil {
			serial++
			c.Serial = serial
			a.Receive(b.now, *c)
		}
		a.last = a.Step(b.now)
	}
	assert.Zero(t, testing.AllocsPerRun(runs, func() {
		b.now += testLease / 8
		step(nil, sends)
		for _, out := range a.last.Send {
			if from := b.nodes[out.To[0]-'a'].status; out.IsDatagram() {
				step(&wire.Control{Kind: wire.Pong, Ack: true, From: from, Echo: out.Echo}, answers)
				step(&wire.Control{Kind: wire.Ping, From: from}, answers)
			}
		}
	}))
	assert.True(t, b.granting(a))
	assert.Equal(t, tenure, a.last.Standing.Tenure)
}
