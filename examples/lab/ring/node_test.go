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
	if err := lab.Check(Algorithm, lab.Case{Nodes: 3, Entries: 2, Losses: 1}); err != nil {
		t.Fatal(err)
	}
}
