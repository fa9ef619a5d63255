package wire_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestOnlyTheViewJustBeforeShowsWhoIsNew(t *testing.T) {
	view := func(cluster, epoch uint64, incarnations ...uint64) *wire.View {
		v := &wire.View{ViewID: wire.ViewID{Cluster: cluster, Epoch: epoch}}
		for _, incarnation := range incarnations {
			v.Members = append(v.Members, wire.Member{Incarnation: incarnation})
		}
		return v
	}
	next := view(1, 5, 10, 30, 40)
	assert.Equal(t, algo.Set(0).With(2), next.Admitted(view(1, 4, 10, 20, 30)))
	assert.Zero(t, next.Admitted(view(1, 3, 10, 20, 30)), "it may hold names from the view between")
	assert.Zero(t, next.Admitted(view(2, 4, 10, 20, 30)), "that is another cluster")
	assert.Zero(t, next.Admitted(nil))
}
