package mutex_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/mutex"
)

func allowGuests(c *mutex.Config) { c.AllowGuests = true }

// through makes a node a guest that knows of these members only.
func through(members ...string) option {
	return func(c *mutex.Config) {
		c.Guest, c.Bind, c.Expect, c.Join = true, "", 0, nil
		for _, name := range members {
			c.Join = append(c.Join, fmt.Sprintf("10.0.0.%d", name[0]-'a'+1))
		}
	}
}

// onGuests is onCluster with g as a guest of a, and h as one of b.
func onGuests(t *testing.T, test func(t *cluster, g, h *mutex.Node)) {
	onNetwork(t, func(t *cluster) {
		t.form(allowGuests)
		g, h := t.start("g", through("a")), t.start("h", through("b"))
		t.ready(g, h)
		test(t, g, h)
	})
}

func TestGuestsTakeTurnsWithRisingFences(t *testing.T) {
	onGuests(t, func(t *cluster, g, h *mutex.Node) {
		hold := t.lock(g, "x")
		for _, next := range []*mutex.Node{h, t.a, g, g, t.c, h} {
			require.ErrorIs(t, errorOf(next.TryLock(t.patiently(), "x")), mutex.ErrLocked)
			waiter := t.queue(next, "x")
			time.Sleep(lease)
			require.True(t, waiter.waits())
			assert.True(t, isClosed(hold.Wanted()))
			t.unlock(hold)
			require.Greater(t, waiter.granted().Fence(), hold.Fence())
			hold = waiter.hold
		}
		assert.False(t, isClosed(t.lock(g, "y").Wanted()))
		require.NoError(t, h.Unlock("x"))
		require.ErrorIs(t, h.Unlock("x"), mutex.ErrNotHeld)
	})
}

func TestEveryKindOfLockOnAGuest(t *testing.T) {
	onGuests(t, func(t *cluster, g, h *mutex.Node) {
		ctx := t.patiently()
		readers := []*mutex.Hold{t.must(g.RLock(ctx, "r")), t.must(h.RLock(ctx, "r"))}
		writer := t.queue(t.c, "r")
		t.unlock(readers...)
		t.unlock(writer.granted())

		all := t.must(g.LockAll(ctx, "q", "p", "q"))
		require.ErrorIs(t, errorOf(h.TryLock(ctx, "p")), mutex.ErrLocked)
		_, err := h.LockAll(t.within(lease), "o", "q")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, `"q"`)
		t.unlock(all, t.lock(t.c, "o"))

		place := t.must(g.Acquire(ctx, "s", 2))
		t.must(h.Acquire(ctx, "s", 2))
		third := t.begin(func() (*mutex.Hold, error) { return h.Acquire(ctx, "s", 2) })
		require.True(t, third.waits())
		t.unlock(place)
		third.granted()

		t.unlock(t.must(g.Once(ctx, "tick", 3*lease)))
		time.Sleep(2 * lease)
		require.ErrorIs(t, errorOf(h.Once(ctx, "tick", 3*lease)), mutex.ErrLocked)
		time.Sleep(lease + lease/10)
		t.must(h.Once(ctx, "tick", 3*lease))

		require.NoError(t, g.Lead(ctx, "boss", func(ctx context.Context, _ *mutex.Hold) error {
			leader, err := h.Leader(ctx, "boss")
			assert.Equal(t, "g", leader)
			return err
		}))
	})
}

func TestAGuestsHoldIsRenewedUntilItExpires(t *testing.T) {
	onGuests(t, func(t *cluster, g, h *mutex.Node) {
		hold := t.lock(g, "x")
		for range 50 {
			time.Sleep(lease / 7)
			require.Greater(t, hold.Remaining(), lease/2)
			require.LessOrEqual(t, hold.Remaining(), t.a.Status().Remaining)
		}
		hold.ExpireAfter(lease / 4)
		assert.Equal(t, lease/4, hold.Remaining())
		began := time.Now()
		t.lock(h, "x")
		assert.Equal(t, lease/4, time.Since(began))
		require.ErrorIs(t, hold.Err(), mutex.ErrLost)
	})
}

func TestADeadlockOfGuestsIsBroken(t *testing.T) {
	onGuests(t, func(t *cluster, g, h *mutex.Node) {
		nest := func(n *mutex.Node, outer, inner string) *call {
			ctx := t.patiently()
			return t.run(func() error {
				return n.Do(ctx, outer, func(ctx context.Context, _ *mutex.Hold) error {
					time.Sleep(time.Millisecond)
					return n.Do(ctx, inner, func(context.Context, *mutex.Hold) error { return nil })
				})
			})
		}
		require.ErrorIs(t, nest(g, "x", "x").result(), mutex.ErrDeadlock)
		first, second := nest(g, "x", "y"), nest(h, "y", "x")
		failed, spared := first.result(), second.result()
		if failed == nil {
			failed, spared = spared, failed
		}
		require.ErrorIs(t, failed, mutex.ErrDeadlock)
		require.NoError(t, spared)
		assert.Regexp(t, `\bg\b.*\bh\b|\bh\b.*\bg\b`, failed.Error())
	})
}

func TestInspectAndStatusTellOfGuests(t *testing.T) {
	onGuests(t, func(t *cluster, g, h *mutex.Node) {
		hold := t.lock(g, "x")
		t.queue(h, "x")
		for _, asker := range []*mutex.Node{g, t.c} {
			found, err := asker.Inspect(t.patiently(), "x")
			require.NoError(t, err)
			for i := range found.Claims {
				found.Claims[i].Since = time.Time{}
			}
			assert.Equal(t, []mutex.Claim{
				{Name: "x", Node: "g", Host: "a", State: "held", Fence: hold.Fence()},
				{Name: "x", Node: "h", Host: "b", State: "waiting"},
			}, found.Claims)
		}
		s := g.Status()
		assert.True(t, s.Ready)
		assert.Empty(t, s.Addr)
		assert.Equal(t, []string{"a", "b", "c"}, s.Members)
		assert.Equal(t, t.algorithm, s.Algorithm)
		assert.Equal(t, []bool{true, false, false}, []bool{s.Peers[0].Heard, s.Peers[1].Heard, s.Peers[2].Heard})
		assert.Equal(t, []int{1, 1}, []int{s.Stats.Held, h.Status().Stats.Waiting})
		assert.Equal(t, []int{1, 0}, []int{t.a.Status().Stats.Guests, t.c.Status().Stats.Guests})
		assert.ErrorContains(t, g.Recover(t.patiently()), "on a member")
	})
}

// The bubble fails if Close leaves a goroutine.
func TestClosingAGuestFreesItsNamesAtOnce(t *testing.T) {
	onGuests(t, func(t *cluster, g, h *mutex.Node) {
		hold, epoch, began := t.lock(g, "x"), t.a.Status().Epoch, time.Now()
		t.lock(h, "y")
		own, other := t.queue(g, "y"), t.queue(h, "x")
		closing := t.run(g.Close)
		require.ErrorIs(t, own.result(), mutex.ErrClosed)
		require.True(t, isClosed(hold.Context().Done()) && other.waits())
		t.unlock(hold)
		require.NoError(t, closing.result())
		other.granted()
		assert.Zero(t, time.Since(began))
		assert.Zero(t, t.a.Status().Stats.Guests)
		assert.Equal(t, epoch, t.a.Status().Epoch)
		require.ErrorIs(t, errorOf(g.Lock(t.patiently(), "z")), mutex.ErrClosed)
	})
}

// A breakableNetwork is a network whose connections can all be broken at once.
type breakableNetwork struct {
	system.Network
	conns sync.Map
}

func (b *breakableNetwork) Dial(ctx context.Context, addr string) (net.Conn, error) {
	c, err := b.Network.Dial(ctx, addr)
	if err == nil {
		b.conns.Store(c, nil)
	}
	return c, err
}

func (b *breakableNetwork) breakAll() (count int) {
	for c := range b.conns.Range {
		b.conns.Delete(c)
		_ = c.(net.Conn).Close()
		count++
	}
	return count
}

func TestABrokenConnectionCostsAGuestNothing(t *testing.T) {
	onGuests(t, func(t *cluster, _, h *mutex.Node) {
		network := &breakableNetwork{Network: t.network.Host("10.0.1.1")}
		g := t.start("i", through("a"), func(c *mutex.Config) { system.Attach(c, system.Machine{Network: network}) })
		kept, other := t.lock(g, "x"), t.lock(h, "y")
		waiter := t.queue(g, "y")
		later := t.queue(t.a, "y")
		for range 10 {
			require.Equal(t, 1, network.breakAll())
			time.Sleep(lease / 3)
		}
		require.NoError(t, kept.Err())
		network.breakAll()
		t.unlock(other, kept)
		waiter.granted()
		assert.True(t, later.waits(), "the guest lost its place")
		t.lock(h, "x")
	})
}

func TestGuestsSpreadOverTheMembers(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		t.form(allowGuests)
		for i := range 60 { // A member is left with none once in ten billion runs.
			t.ready(t.start(fmt.Sprint(string(rune('d'+i)), i), through("a", "b", "c"), func(c *mutex.Config) { c.Name = "" }))
		}
		total := 0
		for _, member := range []*mutex.Node{t.a, t.b, t.c} {
			assert.Positive(t, member.Status().Stats.Guests)
			total += member.Status().Stats.Guests
		}
		assert.Equal(t, 60, total)
	})
}

func TestAGuestFindsMembersByDiscoverOrARoster(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		t.form(allowGuests)
		find := func(context.Context) ([]string, error) { return []string{"10.0.0.3"}, nil }
		t.lock(t.start("g", through(), func(c *mutex.Config) { c.Discover = find }), "x")
		t.lock(t.start("h", through(), func(c *mutex.Config) { c.Roster = find }), "y")
		assert.Equal(t, 2, t.c.Status().Stats.Guests)
	})
}

func TestAGuestThatIsTurnedAwayIsToldWhyAtOnce(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		secret := func(text string) option { return func(c *mutex.Config) { c.Secret = strings.Repeat(text, 16) } }
		t.form(secret("a"))

		for want, options := range map[string][]option{
			"set AllowGuests":    {through("a", "b", "c"), secret("a")},
			"a different secret": {through("a", "b", "c"), secret("b")},
			"belongs to cluster": {through("a"), secret("a"), func(c *mutex.Config) { c.Cluster = "other" }},
		} {
			g, began := t.start("g", options...), time.Now()
			assert.ErrorContains(t, errorOf(g.Lock(t.patiently(), "x")), want)
			assert.Less(t, time.Since(began), lease/10, want)
			require.NoError(t, g.Close())

			g, began = t.start("g", options...), time.Now()
			assert.ErrorContains(t, g.Ready(t.patiently()), want)
			assert.Less(t, time.Since(began), lease/10, want)
			assert.Contains(t, g.Status().Why, want)
			require.NoError(t, g.Close())
			synctest.Wait()
		}
	})
}

func TestSettingsThatContradictGuest(t *testing.T) {
	for want, cfg := range map[string]mutex.Config{
		"list some members in Join":        {},
		"leave Bind, Expect unset":         {Join: []string{"127.0.0.1"}, Bind: "127.0.0.1:0", Expect: 1},
		"leave AllowGuests, DataDir unset": {Join: []string{"127.0.0.1"}, AllowGuests: true, DataDir: t.TempDir()},
		"is no address":                    {Join: []string{"127.0.0.1:port"}},
	} {
		cfg.Guest = true
		assert.ErrorContains(t, errorOf(mutex.Start(cfg)), want)
	}
}
