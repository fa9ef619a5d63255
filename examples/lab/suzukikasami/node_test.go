package suzukikasami

import (
	"fmt"
	"testing"

	"github.com/peerlock/peerlock/lab"
)

func TestLock(t *testing.T) {
	for _, c := range []lab.Case{{Nodes: 3, Entries: 2, Reorder: true}, {Nodes: 4, Entries: 1}} {
		if err := lab.Check(Algorithm, c); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnEntryCostsNMessages(t *testing.T) {
	for n := 2; n <= 7; n++ {
		alone, busy, err := lab.Measure(Algorithm, n)
		if err != nil || alone.Messages != float64(n) || busy.Messages != float64(n) {
			t.Errorf("%d nodes: %+v alone, %+v busy, error %v", n, alone, busy, err)
		}
	}
}

func Example_costs() {
	for _, a := range []lab.Algorithm{lab.RicartAgrawala(), lab.TokenRing(), Algorithm} {
		alone, busy, err := lab.Measure(a, 5)
		fmt.Printf("%+v %+v %v\n", alone, busy, err)
	}
	// Output:
	// {Messages:8 Delays:2} {Messages:8 Delays:1} <nil>
	// {Messages:6 Delays:4} {Messages:2 Delays:1} <nil>
	// {Messages:5 Delays:2} {Messages:5 Delays:1} <nil>
}
