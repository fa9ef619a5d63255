package views

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

// Where a node expects only itself, nothing but F2 keeps it from founding a rival.

func TestANodeListensAgainOnceItCanSave(t *testing.T) {
	b := newBench(1, "a", "b")
	noRival := func() { require.NotEqual(t, []string{"b"}, b.nodes[1].names(), "founded a rival") }
	b.nodes[1].diskFull = true
	b.isolate("a")
	b.run(4 * testLease)
	require.Equal(t, []string{"a"}, b.nodes[0].names())

	b.nodes[1].diskFull = false
	b.run(testLease, noRival)
	b.isolate("")
	b.run(testLease, noRival)
	assert.Equal(t, []string{"a", "b"}, b.nodes[1].names())
}

func TestNoClusterFormsBesideAMemberThatLacksOnlyItsDisk(t *testing.T) {
	b := newBench(1, "a", "b")
	member, fresh := b.nodes[0], b.nodes[1]
	noRival := func() { require.Nil(t, fresh.names(), "founded a rival") }
	b.run(time.Second)
	member.diskFull = true
	b.isolate("a") // It goes on alone, which takes a write.
	b.run(2 * testLease)

	b.restart(fresh, nil) // It knows no address.
	b.isolate("")
	b.run(5*testLease, noRival)
	assert.Contains(t, fresh.Report(b.now).Why, "a is a member of an earlier cluster, and is alive but cannot save")

	b.isolate("a")
	b.run(3*testLease/2, noRival)

	b.isolate("")
	member.diskFull = false
	b.run(2 * testLease)
	assert.Equal(t, []string{"a", "b"}, fresh.names())
}

func TestANodeListensOnlyOnceItsFirstWriteIsOver(t *testing.T) {
	b := newBench(1, "b")
	n := b.nodes[0]
	n.Discover(0, wire.Hints{Seeds: []string{"a"}})
	b.step(n)
	b.now += 3 * testLease // The write took this long, and only now do the first pings leave.
	b.run(testLease, func() { require.Nil(t, n.names(), "founded a rival") })
	b.run(2 * testLease)
	assert.NotNil(t, n.names())
}

func TestADroppedMemberThatCannotSaveHoldsNobodyBack(t *testing.T) {
	b := newBench(2, "a", "b", "x")
	forgetful, mindful, ailing := b.nodes[0], b.nodes[1], b.nodes[2]
	b.run(time.Second)
	ailing.diskFull = true
	forgetful.Need(b.now, wire.Needs{View: forgetful.last.Standing.View.ViewID, NewView: true})
	b.step(forgetful)
	b.isolate("x")
	b.run(3 * testLease)
	require.Equal(t, []string{"a", "b"}, mindful.names())

	b.restart(forgetful, nil, "a", "b")
	b.restart(mindful, mindful.saved, "a", "b")
	b.isolate("")
	b.run(2 * testLease)
	assert.Equal(t, []string{"a", "b"}, forgetful.names(), "never founded")
}
