//go:build exercise

package tiebreak

import (
	"testing"

	"github.com/peerlock/peerlock/lab"
)

func TestLock(t *testing.T) {
	for _, c := range []lab.Case{{Nodes: 2, Entries: 3}, {Nodes: 3, Entries: 1, Reorder: true}} {
		if err := lab.Check(Algorithm, c); err != nil {
			t.Fatal(err)
		}
	}
}
