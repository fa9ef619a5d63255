package locks

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/windows"
	"github.com/peerlock/peerlock/internal/testkit/race"
	"github.com/peerlock/peerlock/internal/wire"
)

var (
	everySecond = Spec{Name: "job", Try: true, Window: time.Second}
	hourly      = Spec{Name: "job", Try: true, Window: time.Hour}
)

// loseFlights drops all that is on its way to a node.
func (n *node) loseFlights() {
	n.c.flights = slices.DeleteFunc(n.c.flights, func(f flight) bool { return f.to == n })
}

// delay holds back what is on its way from one node to another, and so all that follows it.
func (c *cluster) delay(from, to *node, d time.Duration) {
	for i, f := range c.flights {
		if f.from == from && f.to == to {
			c.flights[i].at += d
		}
	}
}

// restart replaces a node's machine by one that remembers nothing.
func (n *node) restart() {
	n.loseFlights()
	n.Machine, n.stalled = New(n.cfg), false
	n.standing = &wire.Standing{Until: forever, Notice: forever}
}

// startOpening returns a call of x that has the lock, and whose window no other member has stored.
func startOpening(t *testing.T, spec Spec, x *node) *call {
	x.lock(spec.Name).release()
	r := x.start(spec)
	for !r.onceCall().opening() {
		require.True(t, x.c.step(), "the call did not come to have the lock")
	}
	return r
}

func TestAWindowOutlastsItsHold(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		once := Spec{Name: "job", Try: true, Window: time.Minute}
		runner := x.request(once)
		require.Equal(t, Held, runner.release())
		c.changeView(z, y, x)
		c.run(time.Minute - tick)
		are(t, Refused, x.request(once), y.request(once), y.try("job"))
		c.run(tick)
		runner = y.request(once)
		c.run(2 * time.Minute)
		are(t, Refused, x.request(once))
		runner.release()
		are(t, Held, x.request(once))
	})
}

func TestAWindowKeepsAPlainLockWaiting(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		x.request(everySecond).release()
		waiter := y.lock("job")
		are(t, Refused, y.request(everySecond))
		c.run(time.Second - tick)
		are(t, Waiting, waiter)
		c.run(tick)
		are(t, Held, waiter)
	})
}

func TestOnlyEvictionByNameEndsAWindow(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		x.request(hourly).release()
		x.do(func() { require.Zero(t, x.Evict(Target{})+x.Evict(Target{Name: "other"})) })
		are(t, Refused, y.request(hourly))
		z.do(func() { require.Equal(t, 1, z.Evict(Target{Name: "job"})) })
		c.run(tick)
		are(t, Held, y.request(hourly))
	})
}

func TestAWindowOutlastsItsWinner(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		x.request(hourly).release()
		x.leaseFor(0)
		x.stalled = true
		c.changeView(y, z)
		c.run(time.Hour - tick)
		are(t, Refused, y.request(hourly), z.request(hourly))
		c.run(time.Hour / 50)
		are(t, Held, y.request(hourly))
	})
}

// The clock of a winner that is cut off may run 1% slower than those of the other members.
func TestACopyOfAWindowAllowsForASlowerClock(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		x.request(hourly).release()
		x.leaseFor(0)
		x.stalled = true
		c.changeView(y, z)
		c.run(time.Hour + time.Hour/100)
		are(t, Refused, y.request(hourly))
	})
}

func TestAWindowIsGrantedOnlyOnceAMajorityHasIt(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		r := startOpening(t, hourly, x)
		y.stalled, z.stalled = true, true
		c.run(lease / 4)
		are(t, Waiting, r)
		z.stalled = false
		c.deliver()
		are(t, Held, r)
	})
}

func TestAWindowOutlastsEveryMemberThatKnewOfIt(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, _, _ *node) {
		x.request(hourly).release()
		for _, n := range c.nodes {
			n.restart()
			c.changeView(slices.DeleteFunc(slices.Clone(c.nodes), func(other *node) bool { return other == n })...)
			c.changeView(c.nodes...)
		}
		for _, n := range c.nodes {
			are(t, Refused, n.request(hourly))
		}
	})
}

func TestANodeThatClosesPassesItsWindowsOn(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		c.changeView(x)
		x.request(hourly).release()
		y.stalled = true
		c.changeView(x, y)
		x.leaseFor(lease)
		x.do(x.Close)
		c.run(lease / 4)
		require.False(t, x.Drained(), "the only copy would be lost")
		y.stalled = false
		c.deliver()
		require.True(t, x.Drained())
		c.changeView(y)
		are(t, Refused, y.request(hourly))
	})
}

func TestAWindowCountsFromItsCall(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		once := Spec{Name: "job", Try: true, Window: 59 * time.Second}
		y.lock("job").release()
		y.stalled, z.stalled = true, true
		slow := x.request(once)
		c.run(2 * time.Second)
		y.stalled, z.stalled = false, false
		c.deliver()
		require.Equal(t, Held, slow.release())
		c.run(57*time.Second - tick)
		are(t, Refused, y.request(once))
		c.run(tick)
		are(t, Held, y.request(once))
	})
}

func TestATryWithinAWindowIsRefusedHoweverLateItsAnswer(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		c.changeView(x, z)
		y.stand(func(s *wire.Standing) { s.View = nil })
		late := y.start(everySecond)
		x.request(everySecond).release()
		c.run(time.Second)
		are(t, Held, x.request(everySecond))
		x.leaseFor(0)
		x.stalled = true
		c.run(time.Second + tick)
		c.changeView(y, z)
		are(t, Refused, late)
	})
}

// A name can reach a node that hears nothing from the winner of its window.
func TestAWindowIsSentAheadOfItsName(t *testing.T) {
	c := newCluster(t, wire.TokenRing, 3, Config{})
	x, y, z := c.nodes[0], c.nodes[1], c.nodes[2]
	r := startOpening(t, everySecond, x)
	c.delay(x, z, time.Hour)
	c.deliver()
	require.Equal(t, Held, r.release())
	c.run(time.Second)
	require.Equal(t, Held, y.lock("job").release())
	late := everySecond
	late.Elapsed = time.Second / 2
	try := z.request(late)
	c.run(lease / 4)
	are(t, Refused, try)
}

func TestARivalThatGivesUpRefusesNobody(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		first := startOpening(t, hourly, x)
		x.stalled = true
		second := y.request(hourly)
		c.run(lease / 4)
		first.end()
		x.stalled = false
		c.run(lease / 4)
		are(t, Held, second)
		are(t, Refused, z.request(hourly))
	})
}

func TestAGrantThatNeverReachesItsGuestRefusesNobody(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		spec := hourly
		spec.Guest, spec.Caller = &Guest{Name: "guest"}, 7
		first, second := x.request(spec), y.request(hourly)
		c.run(lease / 4)
		are(t, Held, first)
		are(t, Waiting, second)
		x.do(func() { x.WithdrawWindow(spec.Name, spec.Caller, spec.Window) })
		first.release()
		c.run(lease / 4)
		are(t, Held, second)
	})
}

func TestACallKeepsTheLockWhileAViewInterruptsItsWindow(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		first := startOpening(t, hourly, x)
		x.stalled = true
		c.deliver()
		c.changeView(x, y, z)
		second := y.request(hourly)
		c.run(lease / 4)
		x.stalled = false
		c.deliver()
		are(t, Held, first)
		c.run(lease / 4)
		are(t, Refused, second)
	})
}

func TestACallerWhoseGrantWasLostGetsItsWindowAgain(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, z *node) {
		spec := hourly
		spec.Guest, spec.Caller = &Guest{Name: "guest"}, 7
		require.Equal(t, Held, x.request(spec).release())
		are(t, Refused, z.request(hourly))
		spec.Again = true
		are(t, Held, y.request(spec))
	})
}

func TestACallerThatMayHaveAWindowWaitsForAQuorum(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		r := startOpening(t, hourly, x)
		x.stalled = true
		x.leaseFor(0)
		c.changeView(y, z)
		c.run(10 * lease)
		are(t, Waiting, r)
		x.stalled = false
		x.leaseFor(forever)
		c.changeView(x, y, z)
		c.run(lease)
		are(t, Held, r)
	})
}

func TestAFullTableFailsNewNamesAndForgetsNothingEarly(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 3, Config{Windows: windows.Limits{Records: 5}})
		x, y := c.nodes[0], c.nodes[1]
		once := func(i int) Spec { return Spec{Name: fmt.Sprint(i), Try: true, Window: time.Minute} }
		for i := range 5 {
			require.Equal(t, Held, x.request(once(i)).release())
		}
		extra := y.request(once(5))
		are(t, Denied, extra)
		require.Contains(t, extra.Snapshot().Why, "limit of 250000 windows")
		are(t, Refused, y.request(once(0)))
		c.run(time.Minute)
		require.Equal(t, Held, y.request(once(0)).release(), "a name that has a record needs no more capacity")
		c.run((windows.RetentionLeases + 1) * lease)
		are(t, Held, y.request(once(5)))
		c.drain()
		require.Zero(t, x.once.store.Len())
	})
}

func TestACallOlderThanAForgottenWindowFails(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		x.request(everySecond).release()
		c.run(time.Minute)
		late := everySecond
		late.Elapsed = time.Minute
		are(t, Denied, y.request(late))
	})
}

// Members forget a window at different times. One that has forgotten it opens the next, which replaces the last copies.
func TestAWithdrawnWindowDoesNotHideAForgottenOne(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		late := everySecond
		late.Elapsed = 2 * lease // The node that grants a call late keeps its record for longer than the others.
		calledAt := c.now - late.Elapsed
		require.Equal(t, Held, x.request(late).release())
		c.run((windows.RetentionLeases-1)*lease + lease/2)
		require.Zero(t, y.once.store.Len())
		require.Equal(t, 1, x.once.store.Len())

		next := everySecond
		next.Guest, next.Caller = &Guest{Name: "guest"}, 7
		require.Equal(t, Held, y.request(next).release())
		y.do(func() { y.WithdrawWindow(next.Name, next.Caller, next.Window) })
		c.deliver()

		late.Elapsed = c.now - calledAt
		are(t, Denied, x.request(late))
	})
}

// A window can be confirmed on a minority, by the refusal of a rival, while the majority never hears of it.
func TestAWindowThatMostMembersMissedIsNotGrantedAfterAForgottenOne(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 5, Config{})
		x, y, majority := c.nodes[0], c.nodes[1], c.nodes[2:]
		spec := hourly
		spec.Guest, spec.Caller = &Guest{Name: "guest"}, 7
		calledAt := c.now
		first := startOpening(t, spec, x)
		c.delay(x, y, tick)
		for _, n := range majority {
			c.delay(x, n, time.Hour)
		}
		x.stalled = true
		rival := y.request(hourly)
		for _, n := range majority {
			n.stalled = true
		}
		require.Equal(t, Waiting, first.end()) // The guest has lost its connection.
		x.stalled = false
		c.run(tick)
		are(t, Refused, rival)

		c.flights = nil
		for _, n := range []*node{x, y} {
			n.stand(func(s *wire.Standing) { s.View = nil })
		}
		for _, n := range majority {
			n.stalled = false
		}
		c.changeView(majority...)
		require.Equal(t, Held, majority[0].request(everySecond).release())
		c.run((windows.RetentionLeases + 1) * lease)

		c.changeView(c.nodes...)
		spec.Again, spec.Elapsed = true, c.now-calledAt
		are(t, Denied, majority[0].request(spec))
	})
}

// openWindows has n open windows of an hour for the names 0 to count-1, a thousand at a time, and release their holds.
func openWindows(n *node, count int) {
	for first := 0; first < count; first += 1000 {
		requests := make([]Request, 1000)
		n.do(func() {
			for i := range requests {
				n.Acquire(&requests[i], Spec{Name: fmt.Sprint(first + i), Try: true, Window: time.Hour, Caller: 1})
			}
		})
		n.c.deliver()
		n.do(func() {
			for i := range requests {
				require.Equal(n.c.t, Held, n.Release(&requests[i]))
			}
		})
	}
	n.c.deliver()
}

// The cost is counted in messages, which are the same on any machine.
func TestAHundredThousandWindowsCostInLineWithTheirNumber(t *testing.T) {
	race.SkipLongPureTest(t)
	cost := func(count int) (opening, view, join int) {
		c := newCluster(t, wire.RicartAgrawala, 3, Config{})
		x, y, z := c.nodes[0], c.nodes[1], c.nodes[2]
		c.changeView(x, y)
		openWindows(x, count)
		opening, c.messages = c.messages, 0
		c.changeView(y, x)
		view, c.messages = c.messages, 0
		c.changeView(y, x, z)
		join = c.messages
		c.changeView(z)
		require.Equal(t, count, z.once.store.Len())
		are(t, Refused, z.request(Spec{Name: "0", Try: true, Window: time.Hour}))
		return opening, view, join
	}
	opening, view, join := cost(1000)
	manyOpening, manyView, manyJoin := cost(100_000)
	require.Less(t, manyOpening, 110*opening)
	require.Equal(t, view, manyView, "members that agree send no records")
	require.Less(t, manyJoin, 110*join)
}

func TestANewMemberJudgesNoCallBeforeItHasTheRecords(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		c.changeView(x)
		x.request(hourly).release()
		c.nextView(y, z, x)
		y.installView()
		z.installView()
		late := y.request(hourly)
		c.run(lease / 4)
		are(t, Waiting, late)
		x.installView()
		c.deliver()
		are(t, Refused, late)
	})
}
