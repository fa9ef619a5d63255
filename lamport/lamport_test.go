package lamport_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/lamport"
)

func Example() {
	var a, b lamport.Clock
	a.Tick()
	sent := a.Tick()
	b.Observe(sent)
	fmt.Println("sent at", sent, "and received at", b.Now())
	// Output: sent at 2 and received at 3
}

func TestAnArrivalFollowsBothItsSendingAndTheLastLocalEvent(t *testing.T) {
	for _, c := range []struct{ sent, want uint64 }{{0, 3}, {1, 3}, {2, 3}, {3, 4}, {1 << 40, 1<<40 + 1}} {
		var clock lamport.Clock
		require.Equal(t, uint64(1), clock.Tick())
		require.Equal(t, uint64(2), clock.Tick())
		clock.Observe(c.sent)
		require.Equal(t, c.want, clock.Now())
	}
}

func TestStampsAreTotallyOrderedByTimeAndThenNode(t *testing.T) {
	rising := []lamport.Stamp{{}, {Node: 5}, {Time: 1}, {Time: 1, Node: 1}, {Time: 1, Node: 63}, {Time: 2}, {Time: 1 << 63}}
	for i, s := range rising {
		for j, other := range rising {
			require.Equal(t, i < j, s.Before(other), "%v before %v", s, other)
		}
	}
}
