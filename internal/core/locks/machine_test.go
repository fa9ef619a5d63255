package locks

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/core/windows"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/lamport"
)

func TestHoldsAndWaitsLiveThroughViewChanges(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		holders := []*call{x.lock("a"), x.read("b"), x.lockAll("c", "d"), x.enter("s", 1)}
		waiters := []*call{y.lock("a"), y.lock("b"), y.lock("d"), y.enter("s", 1)}
		fence := holders[0].Fence()
		for _, members := range [][]*node{{y, x}, {z, x, y}, {x, y, z}} {
			c.view.Algorithm = 1 - c.view.Algorithm
			c.changeView(members...)
			are(t, Held, holders...)
			are(t, Waiting, waiters...)
		}
		require.Equal(t, fence, holders[0].Fence())
		for i, r := range holders {
			r.release()
			are(t, Held, waiters[i])
		}
	})
}

func TestNothingIsGrantedUntilTheHolderHasTheNewView(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		holder := x.lock("a")
		c.nextView(x, y, z)
		y.installView()
		z.installView()
		waiter := y.lock("a")
		holder.release()
		are(t, Waiting, waiter)
		x.installView()
		c.deliver()
		are(t, Held, waiter)
	})
}

func TestAGrantThatComesWithoutALeaseIsPassedOn(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		holder, waiter := y.lock("a"), x.lock("a")
		x.leaseFor(0)
		holder.release()
		are(t, Waiting, waiter)
		require.Equal(t, Held, z.try("a").release())
		x.leaseFor(lease)
		c.deliver()
		are(t, Held, waiter)
	})
}

func TestAPausedNodeNeitherGrantsNorAnswers(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		x.lock("a").release()
		x.lock("b").release()
		x.do(func() { x.guard.pauseSending(c.now + lease) })
		waiters := []*call{x.lock("a"), y.lock("b")}
		c.run(lease / 2)
		c.changeView(x, y, z)
		c.run(lease/2 - tick)
		are(t, Waiting, waiters...)
		c.run(tick)
		are(t, Held, waiters...)
	})
}

func TestFencesRisePastANodeThatLocksAlone(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, _ *node) {
		for _, spec := range []Spec{{Name: "a"}, {Name: "a", Shared: true}} {
			var last *call
			for range 100 {
				last = x.request(spec)
				last.release()
			}
			next := y.lock("a")
			require.Greater(t, next.Fence(), last.Fence())
			next.release()
		}
	})
}

func TestNothingIsGrantedBeyondTheRangeOfFences(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 2, Config{FenceRange: 100})
		x := c.nodes[0]
		r := x.lock("a")
		for ; r.State() == Held; r = x.lock("a") {
			require.Equal(t, r.Fence()-c.view.Base >= 50, x.needs.NewView)
			r.release()
		}
		require.Greater(t, len(c.grants), 80)
		require.False(t, x.CanGrant())
		c.changeView(c.nodes...)
		are(t, Held, r)
		require.False(t, x.needs.NewView)
	})
}

func TestANewViewEndsAnOverflow(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 2, Config{Backlog: 8, Window: 4})
		x := c.nodes[1] // The oldest of two is a quorum, and need ask nobody.
		var calls []*call
		for i := range 40 {
			calls = append(calls, x.start(Spec{Name: fmt.Sprint(i)}))
		}
		c.run(time.Second)
		require.True(t, x.needs.NewView)
		c.changeView(c.nodes...)
		c.run(time.Second)
		are(t, Held, calls...)
	})
}

func TestTheTraceHasEachStepOfAHold(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 2, Config{Textbook: true})
		x := c.nodes[0]
		c.nodes[1].lock("a")
		var kinds []EventKind
		var latest uint64
		x.cfg.Trace = func(e Event) {
			require.GreaterOrEqual(t, e.Lamport, latest)
			kinds, latest = append(kinds, e.Kind), e.Lamport
		}
		r := x.lock("a")
		c.grants[0].release()
		r.end()
		require.Equal(t, []EventKind{Sent, Received, Granted, Unlocked}, kinds[:4])
	})
}

// receive gives x the first message from member 1, and returns its output.
func receive(x *node, msg algo.Message) Output {
	x.Receive(wire.Batch{View: x.view.ViewID, From: 1, Messages: []wire.Message{{Message: msg}}})
	return *x.Output()
}

// isolated returns the first node of three, which has heard nothing from the others.
func isolated(t testing.TB, kind wire.Algorithm) *node {
	c := newCluster(t, kind, 3, Config{})
	c.nextView(c.nodes...)
	c.nodes[0].installView()
	return c.nodes[0]
}

func TestAnInvalidMessageAsksForANewView(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		for _, msg := range []algo.Message{{Kind: algo.Request}, {Kind: 31, Name: "a"}, {Kind: algo.Cancel, Name: "a", Stamp: lamport.Stamp{Time: 1, Node: 1}, Time: 1 << 60}} {
			x := isolated(t, kind)
			out := receive(x, msg)
			require.ErrorContains(t, out.Problem, `from "y"`)
			require.True(t, out.Needs.NewView)
			require.True(t, x.CanGrant())
			require.NoError(t, x.Output().Problem)
		}
	})
}

// anyNodeMessage returns one of the node messages, with fields that are taken from a script.
func anyNodeMessage(s []byte, key string, id uint64) wire.NodeMessage {
	mode, n := algo.Shared+algo.Mode(s[4]%2), uint64(s[5]%4)
	messages := []wire.NodeMessage{
		queries.Ask{ID: id, Question: ListQuestion{Name: key}},
		queries.Ask{ID: id, Question: WaitsQuestion{UpTo: uint64(s[5])}},
		queries.Ask{ID: id, Question: Target{Name: "b"}},
		queries.Subscribe{ID: id, Key: key, Known: n},
		queries.Unsubscribe{ID: id, Key: key},
		queries.Part{ID: id, Item: RequestItem{Key: key, Mode: mode, State: EntryState(n), Fence: int64(s[6])}},
		queries.Part{ID: id, Item: WaitItem{Ticket: uint64(s[6]), Key: key, Mode: mode, Limit: int(n), Nested: s[4] > 100}},
		queries.Part{ID: id, Item: KeptItem{Key: key, Mode: mode}},
		queries.Part{ID: id, Item: EvictedItem{Holds: 1}},
		queries.End{ID: id, Version: uint64(s[6]), Parties: algo.Parties{Named: algo.Set(s[4]), Basis: algo.Basis(n % 3)}},
		windows.Copy{Name: key, Caller: 1 + n, Fence: int64(s[6]), Flags: windows.Flags(s[4]) & windows.AllFlags, Length: time.Second},
		windows.SetOwner{Node: key}, windows.Summary{}, windows.Complete{}, windows.Flush{}, windows.Stored{}, windows.Leaving{},
		HolderProbe{Key: key, Ticket: n}, HolderFound{Key: key, Ticket: uint64(s[6])},
		HolderProbe{Key: key, Ticket: n, Shared: true}, HolderFound{Key: key, Ticket: uint64(s[6]), Shared: true},
		queries.Ask{ID: id, Question: ObstacleQuestion{Name: key, Semaphore: n == 0}},
		SlotsRequest{Name: "s", ID: n}, SlotsHeld{Name: "s", ID: uint64(s[6] % 32), Slots: SlotSet{n}}, SlotWait{Name: "s", Stamp: uint64(s[6] % 4), Slots: SlotSet{n}},
		SuccessorRequest{}, SuccessorOffer{}, HandoffStart{Session: n}, HandoffEntry{ID: n, Key: key, Mode: mode, Within: n},
		HandoffKey{Key: key}, HandoffEnd{}, HandoffAck{Count: int(n)},
	}
	return messages[int(s[2])%len(messages)]
}

// FuzzReceive gives a busy node arbitrary messages. It may be misled, but must neither panic nor leak.
func FuzzReceive(f *testing.F) {
	random := newCluster(f, wire.TokenRing, 1, Config{}).random
	for i := range 300 {
		script := make([]byte, 8*100)
		for j := range script {
			script[j] = byte(random.Uint32())
		}
		f.Add(i%2 == 0, script)
	}
	keys := []string{"", "a", "b", "c", "d", gateKey("s"), slotKey("s", 0), slotKey("s", 1), slotPrefix}
	f.Fuzz(func(t *testing.T, ring bool, script []byte) {
		kind := wire.RicartAgrawala
		if ring {
			kind = wire.TokenRing
		}
		c := newCluster(t, kind, 3, Config{Cache: 2})
		x := c.nodes[0]
		within := &x.lock("a").Request
		c.nextView(c.nodes...)
		x.installView()
		specs := []Spec{
			{Name: "b", Within: within}, {Name: "c", Shared: true}, {Name: "d", Try: true}, {Names: []string{"b", "c"}}, {Name: "s", Limit: 2, Within: within},
			{Name: "d", Try: true, Window: time.Second, Caller: 1}, {Name: "c", Shared: true, Try: true}, {Name: "s", Limit: 1, Try: true},
		}
		var requests []*Request
		var received [3]uint64
		var queryID uint64
		for ; len(script) >= 8; script = script[8:] {
			s := script
			c.now += time.Duration(s[0]%4) * 20 * time.Millisecond
			x.Advance(c.now, x.standing)
			switch s[1] % 16 {
			case 0, 1:
				requests = append(requests, new(Request))
				x.Acquire(requests[len(requests)-1], specs[int(s[2])%len(specs)])
			case 2:
				if len(requests) > 0 {
					x.Release(requests[int(s[2])%len(requests)])
				}
			case 3:
				queryID++
				if name := keys[int(s[2])%len(keys)]; s[3]%4 == 0 {
					x.Watch(new(Query), name)
				} else {
					x.Inspect(new(Query), name, time.Second)
				}
			case 4:
				x.Receive(wire.Batch{View: c.view.ViewID, From: int(s[2]%5) - 1, To: int(s[3] % 2), First: uint64(s[4]), Ack: uint64(s[5] % 8)})
			default:
				from := 1 + int(s[0]>>7)
				msg := algo.Message{
					Kind: algo.Kind(s[2]) % 20, Name: keys[int(s[3])%len(keys)], Mode: algo.Mode(s[4] % 3), Try: s[4] > 200,
					Set: algo.Set(s[5] >> (s[5] % 16)), Time: uint64(s[5] % 3),
				}
				msg.Stamp.Node, msg.Stamp.Time = int(s[6]%4), x.clock.Now()-uint64(s[7]%8)
				message := wire.Message{Message: msg}
				if s[1] >= 128 {
					message = wire.Message{Node: anyNodeMessage(s, msg.Name, queryID+uint64(s[7]%3))}
				}
				x.Receive(wire.Batch{View: c.view.ViewID, From: from, First: received[from], Messages: []wire.Message{message}})
				received[from]++
			}
		}
		for _, r := range append(requests, within) {
			x.Release(r)
		}
		for _, r := range x.holds.allRequests() {
			require.True(t, r.reserved, "a request that was not evicted still has %q", r.name)
		}
		require.NoError(t, x.table.check())
	})
}
