package views

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

var vacant = wire.Fault{Vacant: true, Detail: "connection refused"}

// newHosts forms a cluster that allows guests. Its oldest member, a, has no Expect, and all the rest are expected.
func newHosts(t *testing.T, names ...string) (b *bench, host, founder *benchNode) {
	b = newBench(len(names)-1, names...)
	for _, n := range b.nodes {
		n.cfg.Guests = true
	}
	host, founder = b.nodes[0], b.nodes[1]
	host.cfg.Expect = 0
	b.run(3 * testLease)
	require.Equal(t, names, host.names())
	return b, host, founder
}

// kill ends a node that may have promised a guest, and lets the others reach its empty address.
func (b *bench) kill(t *testing.T, host *benchNode) {
	require.Less(t, b.now, host.last.Standing.Notice, "it has no lease to promise from")
	b.nodes = slices.DeleteFunc(b.nodes, func(n *benchNode) bool { return n == host })
	b.isolate("")
	for _, n := range b.nodes {
		n.Fail(b.now, host.cfg.Addr, vacant)
		b.step(n)
	}
}

func (b *bench) requireFoundsAfterALease(t *testing.T, founder *benchNode) {
	b.run(testLease, func() { require.Nil(t, founder.names(), "founded too soon") })
	b.run(testLease)
	require.NotNil(t, founder.names(), founder.Report(b.now).Why)
}

func TestAFounderOutlastsThePromisesOfASilentHostThatDies(t *testing.T) {
	b := newBench(1, "a", "b")
	founder := b.nodes[1]
	founder.cfg.Guests = true
	b.isolate("a")
	b.run(3 * testLease / 2)

	founder.Fail(b.now, "a", vacant)
	b.step(founder)
	b.run(testLease, func() { require.Nil(t, founder.names(), "founded too soon") })
	b.run(testLease / 2)
	assert.Equal(t, []string{"b"}, founder.names())
}

func TestAFounderOutlastsASilentHost(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *bench, *benchNode){
		"that dies":       func(t *testing.T, b *bench, host *benchNode) { b.kill(t, host) },
		"that stays dark": func(_ *testing.T, b *bench, _ *benchNode) { b.nodes = b.nodes[1:] },
		"that restarts": func(_ *testing.T, b *bench, host *benchNode) {
			b.isolate("")
			b.restart(host, nil, "b")
			host.cfg.Guests = false // It would wait by itself.
		},
	} {
		t.Run(name, func(t *testing.T) {
			b, host, founder := newHosts(t, "a", "b")
			b.isolate("a")
			b.restart(founder, nil, "a")
			b.run(7 * testLease / 4)
			end(t, b, host)
			b.requireFoundsAfterALease(t, founder)
		})
	}
}

func TestFoundersOutlastAHostThatDiesJustBeforeTheyMeet(t *testing.T) {
	b, host, founder := newHosts(t, "a", "b", "c")
	b.isolate("c")
	b.run(2 * testLease)
	b.cut = func(_, _ string) bool { return true }
	for _, n := range b.nodes[1:] {
		b.restart(n, nil, "a", "b", "c")
	}
	b.run(4 * testLease)
	b.kill(t, host)
	b.requireFoundsAfterALease(t, founder)
}

func TestAFounderOutlastsAHostOfWhoseLeaseItNeverHeard(t *testing.T) {
	b, host, founder := newHosts(t, "a", "b")
	b.isolate("a")
	b.run(2 * testLease)
	b.isolate("")
	b.restart(host, host.saved, "b")
	b.restart(founder, nil, "a")
	b.run(outlast(testLease) - 10*time.Millisecond) // The host's silence (F3) is about to end.
	b.isolate("a")
	b.run(testLease / 10)
	b.kill(t, host)
	b.requireFoundsAfterALease(t, founder)
}

func TestBriefSilencesOfAnEmptyAddressHoldNoFounderBack(t *testing.T) {
	b := newBench(1, "b")
	founder := b.nodes[0]
	founder.cfg.Guests = true
	b.restart(founder, nil, "a")
	for range 4 {
		founder.Fail(b.now, "a", vacant)
		b.step(founder)
		b.run(testLease / 4)
		founder.Fail(b.now, "a", wire.Fault{Detail: "no answer"})
		b.step(founder)
		b.run(testLease / 4)
	}
	assert.NotNil(t, founder.names(), "never founded")
}

func TestAFounderNamesTheSilentAddressThatItOutlasts(t *testing.T) {
	b, _, founder := newHosts(t, "a", "b")
	b.isolate("a")
	b.restart(founder, nil, "a")
	b.run(5 * testLease / 2)
	assert.Contains(t, founder.Report(b.now).Why, "since a was silent")
}
