//go:build exercise

package ring

import (
	"testing"

	"github.com/peerlock/peerlock/lab"
)

func TestOnAGoodNetwork(t *testing.T) {
	if err := lab.Check(Algorithm, lab.Case{Nodes: 3, Entries: 2}); err != nil {
		t.Fatal(err)
	}
}

func TestWithALostMessage(t *testing.T) {
	// Some schemes work only on a ring of odd size, or of even size.
	for _, c := range []lab.Case{{Nodes: 3, Entries: 2, Losses: 1}, {Nodes: 2, Entries: 2, Losses: 1}, {Nodes: 4, Entries: 1, Losses: 1}} {
		if err := lab.Check(Algorithm, c); err != nil {
			t.Fatal(err)
		}
	}
}
