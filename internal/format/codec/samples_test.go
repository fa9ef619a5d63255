package codec

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/lamport"
)

// The samples set every field. Their encodings are in testdata, so they change only with the formats.

func sampleView(epoch uint64) *wire.View {
	return &wire.View{
		ViewID:    wire.ViewID{Cluster: 0xc1, Epoch: epoch},
		Members:   []wire.Member{{Name: "a", Incarnation: 0xa1, Addr: "10.0.0.1:7946"}, {Name: "b\xff", Incarnation: 0xb1, Addr: "[fd00::2]:80"}},
		Algorithm: wire.TokenRing, Lease: 2 * time.Second, Wait: 3 * time.Second, Base: 1 << 60,
	}
}

func samplePast() wire.Past { return wire.Past{Base: 11, Floor: 12, Names: []string{"a", "gone"}} }

func sampleControl() wire.Control {
	return wire.Control{
		Kind: wire.Accept, Ack: true, View: sampleView(3), Ballot: 5, Prior: 4,
		Echo:     wire.Echo{Boot: 0xe1, Sent: time.Minute, To: "10.0.0.9:1"},
		Proposal: &wire.Proposal{View: sampleView(4), Consent: 2},
		From: &wire.Status{
			Member: sampleView(3).Members[0], Boot: 0xe2, Version: 6, Phase: wire.Joined, View: sampleView(3).ViewID,
			Past: samplePast(), Hears: []uint64{0xb1, 0xd1}, Expect: 7, Algorithm: wire.TokenRing, Lease: time.Second,
			Leased: true, Stranded: true, Closing: true, WantsView: true, Willing: true, Accuses: 1 << 63, Recovery: 8,
		},
	}
}

func addToControl(c *wire.Control) {
	c.From.Restarting, c.From.Unlisted, c.From.Roster = true, true, 0x0123456789abcdef
}

func sampleState() wire.State {
	return wire.State{
		Name: "a", Incarnation: 0xa1, Phase: wire.Joined, Vote: 0xc1, View: sampleView(3), Past: samplePast(),
		Promised: 6, Ballot: 5, Accepted: &wire.Proposal{View: sampleView(4), Consent: 2},
	}
}

func sampleBatch() wire.Batch {
	return wire.Batch{
		View: wire.ViewID{Cluster: 0xc1, Epoch: 3}, From: 1, To: 2, First: 300, Ack: 4,
		Messages: []algo.Message{
			{Kind: algo.Request, Mode: algo.Exclusive, Try: true, Name: "x\x00\xff", Stamp: lamport.Stamp{Time: 5, Node: 1}, Set: 1 << 63, Time: 6},
			{Kind: 200},
		},
	}
}

// The largest values are at every limit at once.

func longName(i int) string { return fmt.Sprintf("%0*d", wire.MaxNodeName, i) }

func largestView() *wire.View {
	v := &wire.View{ViewID: wire.ViewID{Cluster: 1, Epoch: maxCount}, Lease: wire.MaxLease, Wait: wire.MaxLease, Base: maxCount}
	for i := range algo.MaxMembers {
		v.Members = append(v.Members, wire.Member{
			Name: longName(i), Incarnation: uint64(i + 1), Addr: "[fd00:1111:2222:3333:4444:5555:6666:7777]:65535",
		})
	}
	return v
}

func largestPast() (p wire.Past) {
	for i := range wire.MaxPeers {
		p.Names = append(p.Names, longName(i))
	}
	return p
}

func largestControl() wire.Control {
	c := sampleControl()
	c.View, c.Proposal.View, c.From.Past, c.From.Hears = largestView(), largestView(), largestPast(), make([]uint64, wire.MaxPeers)
	return c
}

func largestState() wire.State {
	s := sampleState()
	s.Incarnation, s.View, s.Accepted.View, s.Past = 1, largestView(), largestView(), largestPast()
	return s
}

func largestBatch() wire.Batch {
	const last = algo.MaxMembers - 1
	b := wire.Batch{View: largestView().ViewID, From: last, To: last, First: maxCount, Ack: maxCount}
	for range wire.MaxBatchMessages {
		b.Messages = append(b.Messages, algo.Message{
			Kind: math.MaxUint8, Mode: algo.Exclusive, Try: true, Name: strings.Repeat("n", wire.MaxBatchBytes/wire.MaxBatchMessages),
			Stamp: lamport.Stamp{Time: maxCount, Node: last}, Set: math.MaxUint64, Time: maxCount,
		})
	}
	return b
}
