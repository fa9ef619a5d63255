package membership

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// holdStreams loses all that goes on a stream to or from the named node.
func (b *bench) holdStreams(name string) {
	b.lose = func(from string, out *wire.Outgoing) bool {
		return !out.IsDatagram() && (from == name || out.To == name)
	}
}

func TestDatagramsAreSentOnlyWhileAStreamIsSlow(t *testing.T) {
	b := formed(t, "a", "b", "c")
	datagrams, held := 0, false
	b.lose = func(_ string, out *wire.Outgoing) bool {
		if out.IsDatagram() {
			datagrams++
		}
		return held && !out.IsDatagram()
	}
	b.run(5 * testLease)
	assert.Zero(t, datagrams)

	held = true
	b.run(2*testLease, func() { b.requireGranting(t, b.nodes...) })
	assert.NotZero(t, datagrams)

	held = false
	b.run(6 * testLease)
	datagrams = 0
	b.run(testLease)
	assert.Zero(t, datagrams)
}

func TestALostDatagramIsSentAgain(t *testing.T) {
	b := formed(t, "a", "b")
	pings := map[string]int{}
	b.lose = func(from string, out *wire.Outgoing) bool {
		if out.IsDatagram() && out.Kind == wire.Ping {
			pings[from]++
			return pings[from]%4 != 0
		}
		return !out.IsDatagram()
	}
	b.run(5*testLease, func() {
		for _, n := range b.nodes {
			require.Equal(t, algo.Everyone(2), n.member.heard, "at %v", b.now)
		}
	})
}

func TestAReplayedPingIsNotAnswered(t *testing.T) {
	b := formed(t, "a", "b")
	var ping wire.Control
	b.lose = func(from string, out *wire.Outgoing) bool {
		if from == "b" && out.IsDatagram() && out.Kind == wire.Ping {
			ping = out.Control
		}
		return !out.IsDatagram()
	}
	b.run(testLease)
	a := b.nodes[0]
	b.advance(a)
	a.Receive(b.now, ping)
	assert.Empty(t, b.advance(a).Send)

	ping.Serial += 100
	a.Receive(b.now, ping)
	assert.Len(t, b.advance(a).Send, 1)
}

func TestADatagramDoesNotIntroduceAProcess(t *testing.T) {
	b := formed(t, "a", "b")
	a, status := b.nodes[0], *b.nodes[1].status
	status.Boot++
	b.advance(a)
	a.Receive(b.now, wire.Control{Kind: wire.Ping, From: &status, Serial: 1})
	assert.Empty(t, b.advance(a).Send)
}

func TestASlowStreamIsReplacedOnlyAfterALongSilence(t *testing.T) {
	b := formed(t, "a", "b")
	b.holdStreams("b")
	a, began := b.nodes[0], b.now
	var redials []time.Duration
	b.redial = func(n *benchNode) {
		if n == a {
			redials = append(redials, (b.now - began).Round(testLease))
		}
	}
	b.run(9 * testLease)
	assert.Equal(t, []time.Duration{4 * testLease, 8 * testLease}, redials)
	assert.Equal(t, algo.Set(0).With(1), a.last.Standing.Lagging)
}

func TestAMemberThatTakesNoLockMessagesIsDroppedUnlessItsStreamIsSlow(t *testing.T) {
	for _, slow := range []bool{false, true} {
		b := formed(t, "a", "b", "c")
		a := b.nodes[0]
		if slow {
			// Half of the time the stream works, so datagrams go on counting.
			b.lose = func(_ string, out *wire.Outgoing) bool { return !out.IsDatagram() && b.now/testLease%2 == 1 }
			b.run(2 * testLease)
		}
		b.need(a, wire.Needs{Stalled: algo.Set(0).With(2)})
		epoch := a.view().Epoch
		if slow {
			b.run(14 * testLease)
			require.Equal(t, epoch, a.view().Epoch)
			b.run(testLease)
		}
		b.run(2 * testLease)
		assert.Greater(t, a.view().Epoch, epoch, "slow: %v", slow)
	}
}
