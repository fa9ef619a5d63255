package locks

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

const tick = time.Millisecond

func TestExpiryFreesTheLocalQueue(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, _, _ *node) {
		holder, next := x.lock("a"), x.lock("a")
		x.do(func() { x.ExpireAt(&holder.Request, c.now+time.Second) })
		x.do(func() { x.ExpireAt(&holder.Request, c.now+time.Minute) })
		require.Equal(t, c.now+time.Minute, holder.Certain(x.standing))
		c.run(time.Minute - tick)
		are(t, Held, holder)
		c.run(tick)
		require.Zero(t, holder.Certain(x.standing))
		require.Equal(t, Expired, holder.release())
		are(t, Held, next)
		x.do(func() { x.ExpireAt(&next.Request, c.now) })
		are(t, Expired, next)
	})
}

func TestEvictionKeepsNamesForAsLongAsTheyWereCertain(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		x.leaseFor(lease)
		holders := []*call{x.lock("a"), x.lockAll("b", "c")}
		waiters := []*call{x.lock("a"), y.lock("c")}
		certain := holders[0].Certain(x.standing)
		x.do(func() { require.Equal(t, 2, x.Evict(Target{})) })
		x.leaseFor(forever)
		are(t, Evicted, holders...)
		holders[0].release()
		c.run(certain - c.now - tick)
		are(t, Waiting, waiters...)
		c.run(tick)
		are(t, Held, waiters...)
	})
}

func TestEvictionGivesNoticeHoweverLittleLeaseIsLeft(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		x.lock("a")
		waiter := y.lock("a")
		x.leaseFor(lease/10 + tick)
		x.do(func() { require.Equal(t, 1, x.Evict(Target{})) })
		x.leaseFor(forever)
		c.run(lease/10 - tick)
		are(t, Waiting, waiter)
		c.run(tick)
		are(t, Held, waiter)
	})
}

func TestEvictionByFenceSparesTheOtherReaders(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, _, _ *node) {
		x.leaseFor(lease) // An evicted hold keeps its name for as long as that.
		first, second := x.request(Spec{Name: "a", Shared: true}), x.request(Spec{Name: "a", Shared: true})
		x.do(func() { x.Evict(Target{Name: "a", Fences: []int64{first.Fence()}}) })
		x.leaseFor(forever)
		are(t, Evicted, first)
		are(t, Held, second)
	})
}

func TestEvictionClearsLostHolds(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, _, _ *node) {
		holder, next := x.lock("a"), x.lock("a")
		x.leaseFor(lease)
		c.run(lease)
		x.leaseFor(forever)
		x.do(func() { require.Equal(t, 1, x.Evict(Target{})) })
		c.deliver()
		require.Equal(t, Lost, holder.release())
		are(t, Held, next)
	})
}

func TestAGuestsNamesStayReservedUntilItReleasesThem(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		x.leaseFor(lease)
		until := x.standing.Notice
		guest := &Guest{ReservedUntil: until}
		kept, late := x.request(Spec{Name: "a", Guest: guest}), x.request(Spec{Name: "c", Guest: guest})
		x.leaseFor(forever)
		for _, r := range []*call{kept, late} {
			x.do(func() { x.Revoke(&r.Request) })
		}
		are(t, Refused, y.try("c"))
		late.release()
		are(t, Held, y.try("c"))

		waiter := y.lock("a")
		x.do(x.Close)
		require.False(t, x.Drained())
		c.run(until - c.now - tick)
		are(t, Waiting, waiter)
		c.run(tick)
		are(t, Held, waiter)
		require.True(t, x.Drained())
	})
}

func TestAGuestLeaseOutlastsALeaseThatIsCutShort(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		x.leaseFor(lease)
		until := x.standing.Notice
		x.request(Spec{Name: "a", Guest: &Guest{ReservedUntil: until}})
		waiter := y.lock("a")
		x.leaseFor(lease / 2)
		c.run(until - c.now - tick)
		are(t, Waiting, waiter)
		c.run(tick)
		are(t, Held, waiter)
	})
}

func TestAHoldIsWantedOnceSomebodyHasWaited(t *testing.T) {
	specs := []Spec{
		{Name: "a"}, {Name: "a", Shared: true}, {Name: "a", Try: true}, {Name: "a", Try: true, Window: time.Minute},
		{Names: []string{"0", "a"}}, {Names: []string{"a", "b"}}, {Name: "a", Limit: 1},
	}
	for _, spec := range specs {
		for waiter := range 2 {
			onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
				holder := x.request(spec)
				y.try("a").release()
				if spec.Shared {
					x.read("a")
					y.read("a").release()
				}
				require.False(t, holder.Wanted())
				c.nodes[waiter].request(Spec{Name: "a", Limit: spec.Limit}).release()
				require.True(t, holder.Wanted(), "%+v is not wanted by node %d", spec, waiter)
			})
		}
	}
}

func TestAHoldIsWantedByWhoeverWaitsAtItsGrant(t *testing.T) {
	for waiter := range 2 {
		onThree(t, func(t *testing.T, c *cluster, x, _, z *node) {
			last := z.lock("b")
			all := x.lockAll("a", "b")
			c.nodes[waiter].lock("a").release()
			last.release()
			are(t, Held, all)
			require.False(t, all.Wanted(), "the waiter had gone before the grant")
			all.release()

			last, all = z.lock("b"), x.lockAll("a", "b")
			c.nodes[waiter].lock("a")
			last.release()
			require.True(t, all.Wanted(), "the hold is not wanted")
		})
	}
}

func TestASlotIsWantedOnlyAtAFullSemaphore(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, _, _, _ *node) {
		for range 20 {
			var holders []*call
			for range 6 {
				holders = append(holders, c.nodes[c.random.IntN(3)].start(Spec{Name: "s", Limit: 6}))
				c.step()
			}
			c.deliver()
			are(t, Held, holders...)
			require.False(t, slices.ContainsFunc(holders, (*call).Wanted), "a slot is wanted while one is free")
			c.nodes[c.random.IntN(3)].enter("s", 6).release()
			for _, h := range holders {
				require.True(t, h.Wanted())
				h.release()
			}
		}
	})
}

func TestAHoldIsNotWantedByItsOwnWait(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		for i := range 200 {
			name, n := fmt.Sprint(i), c.nodes[i%3]
			c.nextView(x, y, z)
			n.installView()
			r := n.start(Spec{Name: name})
			for _, k := range c.random.Perm(3) {
				c.nodes[k].installView()
				c.deliver()
			}
			are(t, Held, r)
			require.False(t, r.Wanted(), "%s is wanted, though nobody else asked", name)
			r.release()
		}
	})
}

func TestHolderFindsOnlyAnExclusiveHold(t *testing.T) {
	onThree(t, func(t *testing.T, _ *cluster, x, y, _ *node) {
		holder, all := x.lock("a"), x.lockAll("c", "d")
		x.read("b")
		y.lock("f")
		x.lockAll("e", "f")
		require.Same(t, &holder.Request, x.Holder("a"))
		require.Same(t, &all.Request, x.Holder("d"))
		for _, name := range []string{"b", "e", "f", "g"} {
			require.Nil(t, x.Holder(name), name)
		}
		require.Equal(t, 3, x.meter.Held)
	})
}

func TestLossIsPermanentAndComesBeforeTheNextGrant(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, _ *node) {
		x.leaseFor(lease)
		holder, local, remote := x.lock("a"), x.lock("a"), y.lock("a")
		require.Equal(t, x.standing.Notice, holder.Certain(x.standing))
		c.run(lease*9/10 - tick)
		are(t, Held, holder)
		c.run(tick)
		are(t, Lost, holder)

		x.leaseFor(forever)
		require.Zero(t, holder.Certain(x.standing))
		fresh := x.lock("b")
		c.run(lease/10 - tick)
		are(t, Waiting, remote, fresh)
		c.run(tick)
		are(t, Held, remote, fresh)
		remote.release()
		are(t, Waiting, local)
		require.Equal(t, Lost, holder.release())
		are(t, Held, local)
		require.EqualValues(t, 1, x.Meter().Losses)
	})
}

func TestNoHoldOutlivesItsTenure(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, _, _ *node) {
		x.leaseFor(lease)
		holder := x.lock("a")
		next := *x.standing
		next.Tenure, next.Until, next.Notice = next.Tenure+1, forever, forever
		require.Zero(t, holder.Certain(&next))
		x.stand(func(s *wire.Standing) { *s = next })
		are(t, Lost, holder)
		require.Equal(t, c.now+lease, x.guard.pausedUntil)
	})
}
