package locks

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

var everySecond = Spec{Name: "job", Try: true, Window: time.Second}

// loseFlights drops all that is on its way to a node.
func (n *node) loseFlights() {
	n.c.flights = slices.DeleteFunc(n.c.flights, func(f flight) bool { return f.to == n })
}

func TestAWindowOutlastsItsHold(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		once := Spec{Name: "job", Try: true, Window: time.Minute}
		runner := x.request(once)
		require.Equal(t, Held, runner.release())
		c.changeView(z, y, x)
		c.run(time.Minute - tick)
		are(t, Refused, x.request(once), y.request(once))
		c.run(tick)
		runner = y.request(once)
		c.run(2 * time.Minute)
		are(t, Refused, x.request(once))
		runner.release()
		are(t, Held, x.request(once))
	})
}

func TestOnlyEvictionByNameEndsAWindow(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		once := Spec{Name: "job", Try: true, Window: time.Minute}
		x.request(once).release()
		x.do(func() { require.Zero(t, x.Evict()+x.EvictOnly(Target{Name: "other"})) })
		are(t, Refused, y.request(once))
		x.do(func() { require.Equal(t, 1, x.EvictOnly(Target{Name: "job"})) })
		c.run(tick)
		are(t, Held, y.request(once))
	})
}

func TestAWindowEndsWithTheLease(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		x.request(Spec{Name: "job", Try: true, Window: time.Minute}).release()
		x.leaseFor(lease)
		waiter := y.lock("job")
		c.run(lease - tick)
		are(t, Waiting, waiter)
		c.run(tick)
		are(t, Held, waiter)
	})
}

func TestAWindowCountsFromItsCall(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		once := Spec{Name: "job", Try: true, Window: 59 * time.Second}
		y.lock("job").release()
		y.deaf = true
		slow := x.request(once)
		c.run(2 * time.Second)
		y.deaf = false
		c.deliver()
		require.Equal(t, Held, slow.release())
		c.run(57*time.Second - tick)
		are(t, Refused, y.request(once))
		c.run(time.Second)
		are(t, Held, y.request(once))
	})
}

func TestATryWithinAWindowIsRefusedHoweverLateItsAnswer(t *testing.T) {
	for _, newView := range []bool{false, true} {
		onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
			require.Equal(t, Held, x.request(everySecond).release())
			c.run(time.Second - tick)
			x.deaf, y.deaf, z.deaf = true, true, true
			late := y.request(everySecond)
			c.run(lease)
			x.deaf, y.deaf, z.deaf = false, false, false
			if newView {
				c.flights = nil
				c.changeView(y, x)
			}
			c.deliver()
			are(t, Refused, late)
			are(t, Held, y.request(everySecond))
		})
	}
}

func TestOfTriesThatWaitOutTheirWindowsOneWins(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		c := newCluster(t, kind, 3, Config{})
		x, y, z := c.nodes[0], c.nodes[1], c.nodes[2]
		for i := range 20 {
			once := Spec{Name: fmt.Sprint(i), Try: true, Window: time.Second}
			c.changeView(x, y, z)
			z.lock(once.Name).release()
			z.deaf = true
			z.hush(c.now + lease + 1) // Or it would give the name back.
			tries := []*call{x.request(once), y.request(once)}
			c.run(lease)
			z.loseFlights()
			c.nextView(x, y)
			x.installView()
			y.installView()
			for before := len(c.grants); c.step(); {
				for _, r := range c.grants[before:] {
					r.end()
				}
			}
			require.Len(t, having(Released, tries), 1)
			require.Len(t, having(Refused, tries), 1)
			z.deaf = false
		}
	})
}

// A name can reach a node that hears nothing from the winner of its window.
func TestTheEndOfAWindowTravelsWithItsName(t *testing.T) {
	c := newCluster(t, wire.TokenRing, 3, Config{})
	x, y, z := c.nodes[0], c.nodes[1], c.nodes[2]
	delay := func(from, to *node, d time.Duration) {
		for i, f := range c.flights {
			if f.from == from && f.to == to {
				c.flights[i].at += d
			}
		}
	}
	for _, n := range []*node{y, z, x} {
		n.lock("job").release()
	}
	require.Equal(t, Held, x.start(everySecond).end())
	delay(x, z, time.Hour)
	c.run(time.Second / 2)
	late := z.start(everySecond)
	delay(z, x, time.Second*3/4)
	delay(z, y, time.Second*3/4)
	c.run(time.Second / 2)
	require.Equal(t, Held, y.lock("job").release())
	c.run(time.Second / 2)
	are(t, Refused, late)
}

func TestTheEndOfAWindowOutlivesItsWinner(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		c.changeView(x, z)
		y.stand(func(s *wire.Standing) { s.View = nil })
		late := y.start(everySecond)
		x.request(everySecond).release()
		c.run(time.Second)
		x.request(everySecond) // Its news must not displace that of the end.
		x.leaseFor(0)
		x.deaf = true
		c.changeView(y, z)
		are(t, Refused, late)
	})
}

func TestTheWindowOfADeadWinnerLastsUntilItIsDropped(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		hourly := Spec{Name: "job", Try: true, Window: time.Hour}
		x.request(hourly).release()
		x.deaf = true
		late := y.request(hourly)
		c.run(lease)
		c.changeView(y, z)
		are(t, Refused, late)
		are(t, Held, y.request(hourly))
	})
}

func TestAWindowThatEndsWithTheLeaseRefusesNoLaterTry(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		hourly := Spec{Name: "job", Try: true, Window: time.Hour}
		x.request(hourly).release()
		x.leaseFor(lease)
		c.run(lease)
		are(t, Held, y.request(hourly))
	})
}

func TestALateTryDoesNotCostTheNextTick(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		x.request(everySecond).release()
		x.deaf, y.deaf, z.deaf = true, true, true
		late := y.request(everySecond)
		c.run(time.Second)
		y.deaf = false
		c.deliver()
		are(t, Refused, late)
		next := z.request(everySecond)
		x.deaf, z.deaf = false, false
		c.deliver()
		are(t, Held, next)
	})
}

func TestANodeRemembersBoundedlyManyWindows(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		for i := range maxWindows + 10 {
			x.request(Spec{Name: fmt.Sprint(i), Try: true, Window: tick}).release()
			c.run(tick)
		}
		c.changeView(x, y, z)
		for _, n := range c.nodes {
			require.Len(t, n.windows.byKey, maxWindows)
			require.Nil(t, n.windows.find("9"))
			require.NotNil(t, n.windows.find("10"))
		}
	})
}

// An executor is an heir that takes every will, and keeps the last.
type executor struct{ will *Will }

func (*executor) Willing() bool { return true }

func (e *executor) Inherit(w *Will) bool {
	e.will = w
	return true
}

func TestAWindowGoesToTheHeirWithItsHold(t *testing.T) {
	onBoth(t, func(t *testing.T, kind wire.Algorithm) {
		heir, guest := &executor{}, &Guest{Name: "guest"}
		c := newCluster(t, kind, 3, Config{Heir: heir})
		x, y, z := c.nodes[0], c.nodes[1], c.nodes[2]
		hourly := Spec{Name: "job", Try: true, Window: time.Hour}
		won := x.request(Spec{Name: "job", Try: true, Window: time.Hour, Guest: guest})
		x.leaseFor(10 * lease)
		x.do(x.Close)
		x.do(func() { x.Bequeath(1, Will{Guest: guest, Holds: []Legacy{{Request: &won.Request}}}) })
		c.deliver()
		won.release()
		c.run(10 * lease)
		c.changeView(y, z)

		y.do(func() { y.Release(heir.will.Holds[0].Request) })
		c.run(time.Minute)
		are(t, Refused, z.request(hourly), y.request(hourly))

		y.deaf = true
		late := z.request(hourly)
		c.run(time.Hour)
		y.deaf = false
		c.deliver()
		are(t, Refused, late)
		are(t, Held, z.request(hourly))
	})
}
