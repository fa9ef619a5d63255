package locks

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

// Its heir carries the hold into the next view, and no two members may.
func TestAHostThatHasBequeathedSitsOutLaterViews(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 3, Config{})
		x, z := c.nodes[0], c.nodes[2]
		guest := &Guest{LeaseEnd: forever}
		hold := x.request(Spec{Name: "a", Guest: guest})
		x.do(x.Close)
		x.do(func() {
			require.True(t, x.HandOff(1, Handoff{Session: 1, Guest: guest, Holds: []HandoffHold{{ID: 1, Request: &hold.Request}}}))
		})
		c.changeView(c.nodes...)
		require.Nil(t, x.View())
		are(t, Waiting, z.lock("a"))
	})
}
