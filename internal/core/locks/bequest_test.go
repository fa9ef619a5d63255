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
		guest := &Guest{Promised: forever}
		hold := x.request(Spec{Name: "a", Guest: guest})
		x.do(x.Close)
		x.do(func() {
			require.True(t, x.Bequeath(1, Will{Session: 1, Guest: guest, Holds: []Legacy{{ID: 1, Request: &hold.Request}}}))
		})
		c.changeView(c.nodes...)
		require.Nil(t, x.View())
		are(t, Waiting, z.lock("a"))
	})
}
