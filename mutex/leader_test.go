package mutex_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

// withVisitor runs test with a guest of the cluster, named g.
func withVisitor(t *testing.T, test func(t *cluster, g *mutex.Node)) {
	onNetwork(t, func(t *cluster) {
		t.form(func(c *mutex.Config) { c.AllowGuests = true })
		g := t.start("g", func(c *mutex.Config) { c.Guest, c.Bind, c.Expect = true, "", 0 })
		t.ready(g)
		test(t, g)
	})
}

// A follower records what WatchLeader yields.
type follower struct {
	mu   sync.Mutex
	seen []string
}

func (t *cluster) follow(node *mutex.Node, name string) *follower {
	f := new(follower)
	go func() {
		for c, err := range node.WatchLeader(t.Context(), name) {
			f.mu.Lock()
			if err != nil {
				c.Node = strings.Split(err.Error(), ": ")[2]
			}
			f.seen = append(f.seen, strings.TrimSpace(c.Node+" "+c.Note))
			f.mu.Unlock()
		}
	}()
	return f
}

// received returns what has come since the last call.
func (f *follower) received() (seen []string) {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	seen, f.seen = f.seen, nil
	return seen
}

func (t *cluster) lockWithNote(node *mutex.Node, name, note string) *mutex.Hold {
	t.Helper()
	return t.must(node.Lock(mutex.WithNote(t.patiently(), note), name))
}

func TestANoteIsShownAndBounded(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		for _, node := range []*mutex.Node{t.a, g} {
			note := "\xff\n" + strings.Repeat("n", 1022)
			hold := t.lockWithNote(node, "x", note)
			found, err := t.b.Inspect(t.patiently(), "x")
			require.NoError(t, err)
			require.Equal(t, note, found.Claims[0].Note)
			t.unlock(hold)
			require.EqualError(t, errorOf(node.Lock(mutex.WithNote(t.patiently(), note+"n"), "x")),
				`peerlock: lock "x": the note has 1025 bytes: shorten it to 1024`)
		}
	})
}

func TestWatchLeaderFollowsEveryChange(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		followers := []*follower{t.follow(t.a, "x"), t.follow(t.b, "x"), t.follow(g, "x")}
		see := func(want ...string) {
			t.Helper()
			for i, f := range followers {
				require.Equal(t, want, f.received(), "follower %d", i)
			}
		}
		see("")
		t.unlock(t.must(t.c.RLock(t.patiently(), "x")), t.must(t.c.Acquire(t.patiently(), "x", 1)))
		see()
		for name, node := range map[string]*mutex.Node{"a": t.a, "g": g} {
			hold := t.lockWithNote(node, "x", "here")
			see(name + " here")
			t.unlock(hold)
			see("")
		}
		t.lockWithNote(t.c, "x", "there")
		see("c there")
		t.ready(t.start("d", func(c *mutex.Config) { c.Expect, c.AllowGuests = 0, true }))
		see()
		t.crash("c", t.c)
		time.Sleep(lease + lease/4)
		require.Len(t, t.a.Members(), 3)
		followers = followers[:2] // The guest may have lost its host as well.
		see("")
	})
}

func TestWatchLeaderSaysWhenItCannotKnow(t *testing.T) {
	withVisitor(t, func(t *cluster, g *mutex.Node) {
		t.lock(t.b, "x")
		for name, node := range map[string]*mutex.Node{"a": t.a, "g": g} {
			f := t.follow(node, "x")
			require.Equal(t, []string{"b"}, f.received())
			t.cut(name)
			time.Sleep(2 * lease)
			require.Equal(t, []string{"no quorum"}, f.received())
			t.network.Heal()
			time.Sleep(5 * lease)
			require.Equal(t, []string{"b"}, f.received())
			require.NoError(t, node.Close())
			require.Equal(t, []string{"node closed"}, f.received())
			time.Sleep(2 * lease)
		}
	})
}

func TestASlowWatcherGetsTheNewestState(t *testing.T) {
	onCluster(t, func(t *cluster) {
		first := true
		for c, err := range t.a.WatchLeader(t.patiently(), "x") {
			require.NoError(t, err)
			if !first {
				require.Equal(t, "last", c.Note)
				require.Equal(t, time.Second, time.Since(c.Since))
				break
			}
			first = false
			for range 10 {
				t.unlock(t.lock(t.b, "x"))
			}
			t.lockWithNote(t.c, "x", "last")
			time.Sleep(time.Second)
		}
	})
}

func TestAQueryWaitsOnlyForMembersThatMayHoldTheName(t *testing.T) {
	for i, victim := range []string{"a", "b", "c"} {
		t.Run(victim, func(t *testing.T) {
			onCluster(t, func(t *cluster) {
				nodes := []*mutex.Node{t.a, t.b, t.c}
				asker, holder := nodes[(i+1)%3], nodes[(i+2)%3]
				const names = 30
				for n := range names {
					t.lock(holder, fmt.Sprint("held/", n))
				}
				t.hosts[victim].Freeze()
				defer t.hosts[victim].Thaw()
				ask := func(name, want string) *call {
					return t.run(func() error {
						began := time.Now()
						leader, err := asker.Leader(t.Context(), name)
						found, _ := asker.Inspect(t.Context(), name)
						if took := time.Since(began); err != nil || leader != want || len(found.Claims) != len(want) || took >= 100*time.Millisecond {
							return fmt.Errorf("%s: %q and %v after %v: %w", name, leader, found, took, err)
						}
						return nil
					})
				}
				var held, free []*call
				for n := range names {
					held = append(held, ask(fmt.Sprint("held/", n), string(rune('a'+(i+2)%3))))
					free = append(free, ask(fmt.Sprint("free/", n), ""))
				}
				atHome := 0
				for n := range names {
					require.NoError(t, held[n].result())
					if err := free[n].result(); t.algorithm != mutex.TokenRing {
						require.NoError(t, err)
					} else if err != nil {
						atHome++
					}
				}
				require.Less(t, atHome, names*2/3, "only the names whose tokens the silent member has may wait")
			})
		})
	}
}

func TestLogHandlerGetsTheLog(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		var all, warnings bytes.Buffer
		t.a = t.start("a", func(c *mutex.Config) {
			c.LogHandler = slog.NewMultiHandler(slog.NewTextHandler(&all, nil), slog.NewTextHandler(&warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
		})
		t.ready(t.a, t.start("b"), t.start("c"))
		t.lock(t.a, "x\ny")
		t.cut("a")
		time.Sleep(2 * lease)
		require.NoError(t, t.a.Close())
		require.Contains(t, all.String(), "level=INFO")
		require.NotContains(t, warnings.String(), "level=INFO")
		require.Contains(t, warnings.String(), `level=WARN msg="holds lost" node=a count=1 first="x\ny"`)
	})
}
