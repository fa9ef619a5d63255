package codec

import (
	"fmt"
	"math"
	"slices"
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
		Algorithm: wire.TokenRing, Lease: 2 * time.Second, Wait: 3 * time.Second, Seeds: sampleSeeds(), Base: 1 << 60, Reserved: 1 << 61,
	}
}

func sampleSeeds() wire.SeedList {
	return wire.SeedList{Generation: 11, Version: 12, Expect: 2, Names: []string{"a", "gone"}, Joining: "gone"}
}

func sampleMemory() wire.Memory {
	return wire.Memory{Seeds: sampleSeeds(), Lease: 4 * time.Second, Floor: 13}
}

func sampleControl() wire.Control {
	return wire.Control{
		Kind: wire.Accept, Ack: true, View: sampleView(3), Ballot: 5, Prior: 4, Serial: 12,
		Echo:     wire.Echo{Boot: 0xe1, Sent: time.Minute, To: "10.0.0.9:1"},
		Proposal: &wire.Proposal{View: sampleView(4), Consent: 2, Outlast: time.Minute},
		From: &wire.Status{
			Member: sampleView(3).Members[0], Boot: 0xe2, Version: 6, Phase: wire.Joined, View: sampleView(3).ViewID,
			Memory: sampleMemory(), Disk: wire.Saving, Hears: []uint64{0xb1, 0xd1}, Expect: 7, Algorithm: wire.TokenRing, Lease: time.Second,
			Leased: true, Stranded: true, Closing: true, WantsView: true, Willing: true, Accuses: 1 << 63, Recovery: 8,
			Counts: true, Retiring: true, Clock: 9, GaveUp: true,
			Roster: &wire.RosterStatus{
				Listed: true, Turn: 10, Unlisted: []uint64{0xb1}, Silent: []wire.Instance{{Addr: "10.0.0.3:7946", Label: "pod web-3"}},
				Complete: true, Problem: "403",
			},
		},
	}
}

func sampleState() wire.State {
	return wire.State{Name: "a", Memory: sampleMemory(), Addrs: []string{"[fd00::2]:80"}}
}

func sampleBatch() wire.Batch {
	return wire.Batch{
		View: wire.ViewID{Cluster: 0xc1, Epoch: 3}, From: 1, To: 2, First: 300, Ack: 4,
		Messages: []wire.Message{
			{Message: algo.Message{Kind: algo.Request, Mode: algo.Exclusive, Try: true, Name: "x\x00\xff", Stamp: lamport.Stamp{Time: 5, Node: 1}, Set: 1 << 63, Time: 6}},
			{Message: algo.Message{Kind: 200}},
		},
	}
}

// The largest values are at every limit at once.

func longName(i int) string { return fmt.Sprintf("%0*d", wire.MaxNodeName, i) }

func largestView() *wire.View {
	v := &wire.View{ViewID: wire.ViewID{Cluster: 1, Epoch: maxCount}, Lease: wire.MaxLease, Wait: wire.MaxLease, Seeds: largestSeeds(), Base: maxCount}
	for i := range algo.MaxMembers {
		v.Members = append(v.Members, wire.Member{
			Name: longName(i), Incarnation: uint64(i + 1), Addr: "[fd00:1111:2222:3333:4444:5555:6666:7777]:65535",
		})
	}
	return v
}

func largestSeeds() wire.SeedList {
	l := wire.SeedList{Generation: maxCount, Version: maxCount, Expect: algo.MaxMembers, Joining: longName(0)}
	for i := range algo.MaxMembers {
		l.Names = append(l.Names, longName(i))
	}
	return l
}

func largestControl() wire.Control {
	c := sampleControl()
	c.View, c.Proposal.View, c.From.Memory.Seeds, c.From.Hears = largestView(), largestView(), largestSeeds(), make([]uint64, wire.MaxPeers)
	text := strings.Repeat("x", wire.MaxRosterText)
	c.From.Roster.Unlisted, c.From.Roster.Problem = make([]uint64, wire.MaxPeers+1), text
	c.From.Roster.Silent = slices.Repeat([]wire.Instance{{Addr: text, Label: text}}, wire.MaxSilent)
	return c
}

func largestState() wire.State {
	s := sampleState()
	s.Seeds, s.Addrs = largestSeeds(), slices.Repeat([]string{largestView().Members[0].Addr}, algo.MaxMembers)
	return s
}

func largestBatch() wire.Batch {
	const last = algo.MaxMembers - 1
	b := wire.Batch{View: largestView().ViewID, From: last, To: last, First: maxCount, Ack: maxCount}
	for range wire.MaxBatchMessages {
		b.Messages = append(b.Messages, wire.Message{Message: algo.Message{
			Kind: math.MaxUint8, Mode: algo.Exclusive, Try: true, Name: strings.Repeat("n", wire.MaxBatchBytes/wire.MaxBatchMessages),
			Stamp: lamport.Stamp{Time: maxCount, Node: last}, Set: math.MaxUint64, Time: maxCount,
		}})
	}
	return b
}
