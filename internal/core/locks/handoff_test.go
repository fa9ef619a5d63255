package locks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

// Its successor carries the hold into the next view, and no two members may.
func TestAHostThatHasHandedOffJoinsNoLaterView(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 3, Config{})
		x, z := c.nodes[0], c.nodes[2]
		guest := &Guest{ReservedUntil: forever}
		hold := x.request(Spec{Name: "a", Guest: guest})
		x.do(x.Close)
		x.do(func() {
			x.Freeze()
			require.True(t, x.HandOff(1, Handoff{Session: 1, Guest: guest, Holds: []HandoffHold{{ID: 1, Request: &hold.Request}}}))
		})
		c.changeView(c.nodes...)
		require.Nil(t, x.View())
		are(t, Waiting, z.lock("a"))
	})
}

type adopter struct{ handoff *Handoff }

func (*adopter) SpareCapacity() int { return 1 }

func (a *adopter) Adopt(h *Handoff) bool {
	a.handoff = h
	return true
}

func TestASuccessorFindsADeadlockThroughAnOuterHold(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		successor, guest := &adopter{}, &Guest{ReservedUntil: time.Minute}
		c := newCluster(t, kind, 3, Config{Successor: successor})
		x, y, z := c.nodes[0], c.nodes[1], c.nodes[2]
		outer := x.request(Spec{Name: "outer", Guest: guest})
		inner := outer.nest(Spec{Name: "inner", Guest: guest})
		x.do(x.Close)
		x.do(func() {
			holds := []HandoffHold{{ID: 1, Request: &outer.Request}, {ID: 2, Request: &inner.Request}}
			x.Freeze()
			require.True(t, x.HandOff(1, Handoff{Session: 1, Guest: guest, Holds: holds}))
		})
		c.deliver()
		c.changeView(y, z)

		rival, adopted := z.lock("other"), successor.handoff
		oneFails(c, y.request(Spec{Name: "other", Guest: adopted.Guest, Within: adopted.Holds[1].Request}), rival.lock("outer"))
	})
}

func TestInspectFindsAnInheritedSlot(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		guest := &Guest{ReservedUntil: time.Minute}
		c := newCluster(t, kind, 3, Config{Successor: &adopter{}})
		x, y, z := c.nodes[0], c.nodes[1], c.nodes[2]
		hold := x.request(Spec{Name: "s", Limit: 3, Guest: guest})
		x.do(x.Close)
		x.do(func() {
			x.Freeze()
			require.True(t, x.HandOff(1, Handoff{Session: 1, Guest: guest, Holds: []HandoffHold{{ID: 1, Request: &hold.Request}}}))
		})
		c.deliver()
		c.changeView(y, z)
		require.Equal(t, []string{"y holds s"}, summary(z.inspect("s")))
	})
}
