package views

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestARestartAtASilentAddressDoesNotEndTheDoubt(t *testing.T) {
	b := newBench(1, "a", "b")
	member, fresh := b.nodes[0], b.nodes[1]
	b.run(testLease)
	b.restart(fresh, nil, "a")
	b.run(3 * testLease / 4)
	b.isolate("a")
	b.run(3 * testLease / 2)
	require.Nil(t, fresh.names())

	b.isolate("")
	b.restart(member, member.saved, "b")
	b.run(testLease/2, func() { require.Nil(t, fresh.names(), "founded a rival") })
}

func TestASilentMemberIsRememberedForTwoLongLeases(t *testing.T) {
	const lease = 2 * forgetAfter
	b := newBench(1, "a", "b")
	member, fresh := b.nodes[0], b.nodes[1]
	member.cfg.Lease, fresh.cfg.Lease = lease, lease
	b.run(5 * time.Second)
	b.restart(fresh, nil) // It learns the member's address only from its pings.
	member.peers.byAddr["b"].due, member.stale = true, true
	b.step(member)
	b.isolate("a")
	b.run(3*lease/2, func() { require.Nil(t, fresh.names(), "founded a rival") })
}

func TestADroppedNodeFoundsNothingWithoutTheNamesThatItRemembers(t *testing.T) {
	b := newBench(1, "a", "b", "c")
	dropped := b.nodes[2]
	b.run(testLease)
	b.isolate("c")
	b.run(2 * testLease)
	b.cut = func(from, _ string) bool { return from == "c" } // It learns of its drop, and cannot ask to come back.
	b.run(testLease / 2)
	require.Nil(t, dropped.names())

	b.isolate("c")
	b.run(5*testLease, func() { require.Nil(t, dropped.names(), "founded a rival") })
	require.Equal(t, []string{"a", "b"}, dropped.Report(b.now).Missing)
}
