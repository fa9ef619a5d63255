package lab_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/lab"
)

func TestAnImpossibleStepEndsARun(t *testing.T) {
	for says, step := range map[string]func(*lab.Run){
		"Request(0): only a node":        func(r *lab.Run) { r.Request(0) },
		"Request(-1)":                    func(r *lab.Run) { r.Request(-1) },
		"Release(0): that node is not":   func(r *lab.Run) { r.Release(0) },
		"Deliver(1, 0): no such message": func(r *lab.Run) { r.Deliver(1, 0) },
		"Delay(0, 9): no such message":   func(r *lab.Run) { r.Delay(0, 9) },
	} {
		r := lab.Start(lab.RicartAgrawala(), 2)
		r.Request(0)
		step(r)
		r.Deliver(0, 1)
		require.ErrorContains(t, r.Err(), says)
		require.Contains(t, r.String(), "in flight from 0 to 1: request(1)")
	}
	r := lab.Start(lab.TokenRing(), 1)
	r.Request(0)
	require.Equal(t, "lab: 1 nodes: use 2 to 32", r.String())
	require.Contains(t, string(r.SVG()), "</svg>")
}

func TestTheRingByHand(t *testing.T) {
	r := lab.Start(lab.TokenRing(), 3)
	r.Request(1)
	for _, link := range [][2]int{{1, 0}, {0, 2}, {2, 0}, {0, 1}} {
		require.False(t, r.Inside(1))
		r.Deliver(link[0], link[1])
	}
	require.True(t, r.Inside(1), r)
}

func TestRicartAgrawalaCostsTwiceTheOthers(t *testing.T) {
	for n := 2; n <= 7; n++ {
		alone, busy, err := lab.Measure(lab.RicartAgrawala(), n)
		require.NoError(t, err)
		require.Equal(t, lab.Cost{Messages: float64(2 * (n - 1)), Delays: 2}, alone)
		require.Equal(t, lab.Cost{Messages: float64(2 * (n - 1)), Delays: 1}, busy)
	}
}

// A circler passes a token on for ever, and is careless with its memory.
type circler struct {
	lab.Env[*parcel]
	waits bool
}

type parcel struct {
	list  []int
	table map[int]*int
	self  *parcel
}

func (n *circler) Request() { n.waits = true }

func (n *circler) Release() {
	p := &parcel{list: []int{0}, table: map[int]*int{0: new(0)}}
	p.self = p
	n.Send((n.Self+1)%n.N, p)
	p.list[0], *p.table[0] = 1, 1
}

func (n *circler) Receive(_ int, p *parcel) {
	if p.list[0] != 0 || *p.table[0] != 0 || p.self != p {
		panic("the parcel has changed on its way")
	}
	if p.list[0], *p.table[0] = 2, 2; n.waits {
		n.waits = false
		n.Enter()
	} else {
		n.Release()
	}
}

var circle = lab.Define(func(env lab.Env[*parcel]) lab.Node[*parcel] {
	n := &circler{Env: env}
	if n.Self == 0 {
		n.Release()
	}
	return n
})

func TestAMessageSharesNoMemory(t *testing.T) {
	require.NoError(t, lab.Check(circle, lab.Case{Nodes: 4, Entries: 2}))
}

func TestATokenThatNeverRestsCostsWithoutEnd(t *testing.T) {
	alone, busy, err := lab.Measure(circle, 4)
	require.NoError(t, err)
	require.Equal(t, math.Inf(1), alone.Messages)
	require.Equal(t, lab.Cost{Messages: 1, Delays: 1}, busy)
}
