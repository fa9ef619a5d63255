package locks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// evictAt starts an eviction, and delivers all that follows.
func (n *node) evictAt(targets map[string]Target) *Eviction {
	e := &Eviction{Observer: new(counter), Targets: targets}
	n.do(func() { n.EvictAt(e, time.Second) })
	n.c.deliver()
	return e
}

func TestEachMemberEvictsItsOwnTarget(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		guest := &Guest{Name: "g", ReservedUntil: c.now + lease}
		read := Spec{Name: "a", Shared: true, Guest: guest}
		own, first, second, spared := x.request(read), y.request(read), y.request(read), z.request(read)
		logged := 0
		y.cfg.OnEvict = func(_ Target, holds int) { logged += holds }
		e := x.evictAt(map[string]Target{"x": {Guest: "g"}, "y": {Name: "a", Fences: []int64{first.Fence()}}})
		are(t, Evicted, own, first)
		are(t, Held, second, spared)
		require.Equal(t, 2, e.Holds)
		require.Equal(t, 1, logged)
		require.Empty(t, e.Silent)
		require.EqualValues(t, 1, *e.Observer.(*counter))
	})
}

func TestAnEvictionAsksOnlyTheSilentAgainInANewView(t *testing.T) {
	onThree(t, func(t *testing.T, c *cluster, x, y, z *node) {
		guest := &Guest{Name: "g", ReservedUntil: c.now + lease}
		early, late := y.request(Spec{Name: "a", Guest: guest}), z.request(Spec{Name: "b", Guest: guest})
		y.lock("c").release()
		z.stalled = true
		e := x.evictAt(map[string]Target{"y": {Guest: "g"}, "z": {Guest: "g"}, "gone": {Guest: "g"}})
		later := y.request(Spec{Name: "c", Guest: guest})
		are(t, Held, later)
		z.stalled = false
		c.changeView(z, y, x)
		are(t, Evicted, early, late)
		are(t, Held, later)
		require.Equal(t, 2, e.Holds)
		require.Equal(t, []string{"gone"}, e.Silent)
	})
}
