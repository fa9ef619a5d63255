package views

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

// list gives a node a roster, and answers its first read.
func (b *bench) list(n *benchNode, addrs ...string) {
	n.cfg.Roster = true
	n.Listed(b.now, n.Step(b.now).Read, addrs, nil)
	b.step(n)
}

func TestAFounderChecksTheRosterForItself(t *testing.T) {
	t.Run("a listed node has no roster", func(t *testing.T) {
		b := newBench(0, "a", "b")
		a := b.nodes[0]
		b.list(a, "a", "b")
		b.run(testLease, func() { require.Equal(t, wire.Free, a.state.Phase, "it has voted") })
		require.Contains(t, a.Report(b.now).Why, "b is listed but has not read the roster")
	})
	t.Run("the lists differ", func(t *testing.T) {
		b := newBench(0, "a", "b")
		b.list(b.nodes[0], "a", "b")
		b.list(b.nodes[1], "a", "b", "c")
		b.run(testLease)
		require.Contains(t, b.nodes[0].Report(b.now).Why, "b has read another roster")
		require.Equal(t, []string{"c"}, b.nodes[1].Report(b.now).Missing)
	})
	t.Run("a proposal leaves a listed node out", func(t *testing.T) {
		b := newBench(0, "a", "b", "c")
		for _, n := range b.nodes {
			b.list(n, "c", "b", "a", "b")
		}
		proposer, voter := b.nodes[0], b.nodes[2]
		proposer.looking = true // So it proposes nothing by itself.
		b.run(listening + viewGap)
		propose := func(founders ...*benchNode) wire.Phase {
			v := &wire.View{ViewID: wire.ViewID{Cluster: 1, Epoch: 1}, Lease: testLease, Wait: testLease, Base: 1}
			for _, n := range founders {
				v.Members = append(v.Members, n.said.Member)
			}
			voter.Receive(b.now, wire.Control{Kind: wire.Form, From: proposer.said, Proposal: &wire.Proposal{View: v}})
			return voter.state.Phase
		}
		require.Equal(t, wire.Free, propose(proposer, voter), "it has voted")
		require.Equal(t, wire.Voted, propose(b.nodes...))
	})
}
