//go:build exercise

package clocks

import (
	"testing"

	"github.com/peerlock/peerlock/lab"
)

func TestLock(t *testing.T) {
	for _, c := range []lab.Case{{Nodes: 2, Entries: 2}, {Nodes: 2, Entries: 3}} {
		if err := lab.Check(Algorithm, c); err != nil {
			t.Fatal(err)
		}
	}
}
