package membership_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/testkit/race"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
)

// A garbler spoils messages in ways that the decoder lets through, with parts of earlier ones.
type garbler struct {
	*rand.Rand
	earlier []wire.Control
}

func (g *garbler) garble(c wire.Control) wire.Control {
	other, from := g.earlier[g.IntN(len(g.earlier))], *c.From
	c.From = &from
	for range 1 + g.IntN(3) {
		from.Version++
		switch g.IntN(14) {
		case 0:
			c.Kind, c.Ballot, c.Prior = wire.ControlKind(1+g.IntN(8)), g.Uint64N(500), g.Uint64N(500)
		case 1:
			c.Echo, c.Ack = other.Echo, !c.Ack
		case 2:
			from.Name = other.From.Name
		case 3:
			from.Addr = other.From.Addr
		case 4:
			from.Incarnation = other.From.Incarnation
		case 5:
			from.Boot = other.From.Boot
		case 6:
			from.Phase, from.View, from.Memory = wire.Phase(g.IntN(3)), other.From.View, other.From.Memory
		case 7:
			from.Hears, from.Accuses = other.From.Hears, algo.Set(g.Uint64())
		case 8:
			flags := []*bool{&from.Leased, &from.Stranded, &from.Closing, &from.WantsView, &from.Willing, &from.Counts, &from.Retiring, &from.GaveUp}
			flag := flags[g.IntN(len(flags))]
			*flag = !*flag
		case 9:
			from.Recovery, from.Expect = g.Uint64N(3), g.IntN(5)
		case 10:
			c.View = g.view(from.View)
		case 11:
			c.Proposal = &wire.Proposal{View: g.view(from.View), Consent: algo.Set(g.Uint64())}
		case 12:
			c.Kind, c.Ballot = wire.Accept, g.Uint64N(500)
			c.Proposal = &wire.Proposal{View: g.view(from.View), Consent: algo.Set(g.Uint64())}
		case 13:
			from.Disk = wire.DiskState(g.IntN(3))
			from.Roster = &wire.RosterStatus{Listed: g.IntN(2) == 0, Complete: g.IntN(2) == 0, Unlisted: from.Hears}
		}
	}
	return c
}

// view makes up a view near id, of nodes that have lately spoken, not always at their addresses.
func (g *garbler) view(id wire.ViewID) *wire.View {
	id.Epoch += g.Uint64N(3)
	v := &wire.View{ViewID: id, Lease: wire.MinLease, Wait: wire.MinLease << g.IntN(2), Base: g.Int64N(1 << 40)}
	recent := g.earlier[max(len(g.earlier)-30, 0):]
	for range 1 + g.IntN(8) {
		member := recent[g.IntN(len(recent))].From.Member
		if g.IntN(6) == 0 {
			member.Addr = recent[g.IntN(len(recent))].From.Addr
		}
		if !slices.ContainsFunc(v.Members, func(m wire.Member) bool { return m.Name == member.Name }) {
			v.Members = append(v.Members, member)
		}
	}
	v.Reserved = v.Base + wire.FenceRange
	v.Seeds = wire.SeedList{Generation: 1 + g.Int64N(3), Version: 1 + g.Uint64N(3), Expect: 1 + g.IntN(len(v.Members))}
	v.Seeds.Names = slices.Sorted(slices.Values(v.Names()[:v.Seeds.Expect]))
	return v
}

// A member that lies can break any promise, but it must not crash or hang the programs of the others.
func TestGarbledMessagesNeverPanic(t *testing.T) {
	race.SkipLongPureTest(t)
	var taken, leased int
	for seed := range uint64(200) {
		g := garbler{Rand: rand.New(rand.NewPCG(seed, 0))}
		addrs, machines := []string{}, map[string]*membership.Machine{}
		for i := range 2 + g.IntN(3) {
			addrs = append(addrs, fmt.Sprintf("10.0.0.%d:7946", i+1))
		}
		for _, addr := range addrs {
			machines[addr] = membership.New(membership.Config{
				Name: addr, Addr: addr, Expect: len(addrs), Lease: wire.MinLease, Rand: g.Rand, Wall: func() int64 { return 0 },
			}, nil, 0)
			machines[addr].Discover(0, wire.Hints{JoinAddrs: addrs})
		}

		var flying []wire.Outgoing
		var now wire.Time
		step := func(m *membership.Machine) {
			s := m.Step(now)
			require.Greater(t, s.Deadline, now, "seed %d", seed)
			if flying = append(flying, s.Send...); now < s.Standing.Until {
				leased++
			}
		}
		for rate := 10 << g.IntN(5); now < 2*time.Second; now += 5 * time.Millisecond {
			arrived := flying
			flying = nil
			for _, out := range arrived {
				if g.earlier = append(g.earlier, out.Control); g.IntN(rate) == 0 {
					var err error
					if out.Control, err = codec.DecodeControl(codec.EncodeControl(g.garble(out.Control))); err != nil {
						continue
					}
					taken++
				}
				machines[out.To].Receive(now, out.Control)
				step(machines[out.To])
			}
			for _, addr := range addrs {
				step(machines[addr])
			}
			machines[addrs[g.IntN(len(addrs))]].Report(now)
		}
	}
	require.Positive(t, taken)
	require.Positive(t, leased)
}
