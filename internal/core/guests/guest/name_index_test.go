package guest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/locks"
)

func TestALostHoldBlocksTheCallsThatConflictWithIt(t *testing.T) {
	writer, reader, slot := locks.Spec{Name: "x"}, locks.Spec{Name: "x", Shared: true}, locks.Spec{Name: "x", Limit: 1}
	both := locks.Spec{Name: "w", Names: []string{"w", "x"}}
	for _, c := range []struct {
		hold, wait locks.Spec
		blocks     bool
	}{
		{writer, writer, true}, {writer, reader, true}, {reader, writer, true}, {both, reader, true}, {reader, both, true},
		{reader, reader, false}, {writer, slot, false}, {slot, writer, false}, {writer, locks.Spec{Name: "y"}, false},
	} {
		index, hold, wait := nameIndex{}, &call{spec: c.hold}, &call{spec: c.wait}
		for _, state := range []locks.State{locks.Held, locks.Lost} {
			hold.state.State = state
			index.add(hold)
			require.Equal(t, c.blocks && state == locks.Lost, index.blocks(wait), "%+v", c)
			index.remove(hold)
			require.Empty(t, index)
		}
	}
}
