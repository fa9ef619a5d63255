package locks

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// The callers take turns at random, so any member may have used a slot last. At a nearly full semaphore most guesses are
// wrong. The counts include the Returns of earlier calls, which travel in the same batches.
func TestAcquireTakesFewMessagesWhateverTheLimit(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		for _, limit := range []int{1, 2, 10, 100, MaxLimit} {
			for _, held := range []int{0, limit - 1} {
				messages, batches := costliestAcquire(newCluster(t, kind, 3, Config{}), limit, held)
				t.Logf("with %d of %d slots held: at most %d messages, and %d batches", held, limit, messages, batches)
				require.LessOrEqual(t, batches, 20, "too many batches of messages")
				if held == 0 {
					require.LessOrEqual(t, messages, 20, "too many messages")
				} else {
					require.LessOrEqual(t, messages, 24, "too many messages")
				}
			}
		}
	})
}

// costliestAcquire makes calls at a semaphore of which some slots stay held, and returns the most that any call has sent.
func costliestAcquire(c *cluster, limit, held int) (messages, batches int) {
	var holders []*call
	for range held + 200 {
		messagesBefore, batchesBefore := c.messages, c.batches
		r := c.nodes[c.random.IntN(3)].request(Spec{Name: "s", Limit: limit, Try: c.random.IntN(4) == 0})
		are(c.t, Held, r)
		messages, batches = max(messages, c.messages-messagesBefore), max(batches, c.batches-batchesBefore)
		if holders = append(holders, r); len(holders) > held {
			i := c.random.IntN(len(holders))
			holders[i].release()
			holders = slices.Delete(holders, i, i+1)
		}
		if c.random.IntN(10) == 0 {
			c.run(time.Duration(c.random.IntN(4)) * algo.Sweep.Period())
		}
	}
	return messages, batches
}

func TestWaitersThatGiveUpCostAFewMessagesEach(t *testing.T) {
	const waiters = 200
	for name, spec := range map[string]Spec{
		"lock": {Name: "a"}, "read": {Name: "a", Shared: true}, "names": {Names: []string{"0", "a"}},
		"small semaphore": {Name: "a", Limit: 2}, "large semaphore": {Name: "a", Limit: MaxLimit},
	} {
		t.Run(name, func(t *testing.T) {
			onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
				y.lock("a")
				for range spec.Limit {
					y.request(spec)
				}
				var calls []*call
				sent := c.messages
				for range waiters {
					calls = append(calls, x.request(spec))
				}
				for _, r := range calls { // Each waiter in turn comes to be first, and has time to ask.
					require.Equal(t, Waiting, r.release())
				}
				require.LessOrEqual(t, c.messages-sent, 15*waiters)
			})
		})
	}
}

func TestPassingOnASlotCostsTheSameWhateverTheLimit(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, _, _, _ *node) {
		const waiters = 60
		var calls []*call
		for i := range MaxLimit + waiters {
			calls = append(calls, c.nodes[i%3].enter("s", MaxLimit))
		}
		sent := c.messages
		for i := range waiters {
			calls[c.random.IntN(10)+10*i].release()
			require.Len(t, having(Waiting, calls), waiters-1-i)
		}
		require.LessOrEqual(t, c.messages-sent, 35*waiters)
	})
}

func TestACrowdOfTriesAtAFullSemaphoreSharesItsMessages(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		for range 100 {
			y.enter("s", 100)
		}
		var tries []*call
		sent := c.messages
		for range 1000 {
			tries = append(tries, x.start(Spec{Name: "s", Limit: 100, Try: true}))
		}
		larger := x.request(Spec{Name: "s", Limit: 101, Try: true})
		are(t, Refused, tries...)
		are(t, Held, larger)
		require.LessOrEqual(t, c.messages-sent, 40)
	})
}

func TestAnAnswerRefusesNoTryThatWasMadeAfterTheQuestion(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		try := Spec{Name: "s", Limit: 1, Try: true}
		holder, early := y.enter("s", 1), x.start(try)
		for tr := x.slots.byName["s"]; tr == nil || !tr.searcher.search.asked; tr = x.slots.byName["s"] {
			require.True(t, c.step())
		}
		x.stalled = true
		c.deliver()
		holder.release()
		late := x.start(try)
		x.stalled = false
		c.deliver()
		are(t, Refused, early)
		are(t, Held, late)
	})
}

func TestAFreedSlotGoesToTheOldestWaitThatCanUseIt(t *testing.T) {
	for i := range 27 {
		onThree(t, func(t *testing.T, c *cluster, _, _, _ *node) {
			first, second, third := c.nodes[i%3], c.nodes[i/3%3], c.nodes[i/9]
			holder := first.enter("s", 1)
			first.enter("s", 2)
			older, younger := second.enter("s", 1), third.enter("s", 2)
			holder.end()
			try := first.request(Spec{Name: "s", Limit: 2, Try: true})
			are(t, Held, older)
			are(t, Waiting, younger)
			are(t, Refused, try)
			older.release()
			are(t, Held, younger)
		})
	}
}

func TestAGreedyNodeStarvesNoWaiterElsewhere(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, z *node) {
		holder := x.enter("s", 1)
		waiters := []*call{y.enter("s", 1), z.enter("s", 1), x.enter("s", 1)}
		for range 20 {
			x.enter("s", 1)
		}
		for _, next := range waiters {
			holder.end()
			holder.node.enter("s", 1)
			are(t, Held, next)
			holder = next
		}
	})
}

func TestASearchGoesOnWithoutASilentMember(t *testing.T) {
	c := newCluster(t, wire.RicartAgrawala, 3, Config{})
	x, y, z := c.nodes[0], c.nodes[1], c.nodes[2]
	are(t, Held, y.enter("s", 1))
	c.run(lease)
	z.stalled = true
	r := x.enter("s", 2)
	c.run(bystanderTimeout)
	are(t, Held, r)
}

func TestAWaitBehindALostHoldKeepsNobodyElseFromItsSlot(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		lost := x.enter("s", 1)
		x.leaseFor(lease)
		c.run(lease)
		x.leaseFor(forever)
		are(t, Lost, lost)
		waiter := x.enter("s", 1)
		others := []*call{y.enter("s", 2), y.enter("s", 2)}
		are(t, Held, others...)
		lost.release()
		are(t, Waiting, waiter)
		for _, r := range others {
			r.release()
		}
		are(t, Held, waiter)
	})
}

// A host that has handed off a slot keeps the claim on it, although it has no holder to report.
func TestAWaiterTriesAgainASlotThatNobodyReports(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		holder := y.enter("s", 1)
		y.slots.byName["s"].held = SlotSet{}
		waiter := x.enter("s", 1)
		holder.release()
		c.run(lease / 20)
		are(t, Held, waiter)
	})
}

func TestSlotSetsAgreeWithCounting(t *testing.T) {
	for _, limit := range []int{0, 1, 63, 64, 65, 1000, MaxLimit} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			var want SlotSet
			for slot := range limit {
				want.set(slot, true)
			}
			require.Equal(t, want, slotsBelow(limit))
			for start := range MaxLimit {
				slot, found := want.firstFrom(start)
				require.Equal(t, limit > 0, found)
				if start < limit {
					require.Equal(t, start, slot)
				} else {
					require.Zero(t, slot)
				}
			}
		})
	}
}
