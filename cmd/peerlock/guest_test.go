//go:build unix

package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

func (a *testAgent) claims(args ...string) []mutex.Claim {
	return decode[mutex.Inspection](a.t, a.ask(append(args, "--json")...).exits(0)).Claims
}

func TestAJobOutlivesARestartOfEveryAgent(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, algorithm string) {
		a, b, c := startCluster(t, algorithm)
		holder := a.holdOpen("job")
		agents := []*testAgent{a, b, c}
		for i, old := range agents {
			old.signal(syscall.SIGTERM)
			old.exits(0)
			other := agents[(i+1)%3]
			// The first address leads nowhere.
			old.ask("run", "--addr", old.addr+", "+other.addr, "--try", "job", "--", "true").exits(exitBusy)
			old.ask("who", "--addr", old.addr, "--addr", other.addr, "job").exits(0)
			agents[i] = startAgent(t, append(old.flags, "--join="+other.addr)...)
			awaitReady(agents[i])
		}
		holder.signal(syscall.SIGTERM)
		holder.exits(exitSignal + int(syscall.SIGTERM))
	})
}

func TestAWaitGivesUpOnAFrozenNode(t *testing.T) {
	t.Parallel()
	a := startAlone(t)
	a.holdOpen("job")
	waiter := a.ask("run", "job", "--", "true").start()
	a.awaitClaims("job", 2)
	a.signal(syscall.SIGSTOP)
	require.Contains(t, waiter.exits(exitUnavailable), "stopped answering")
}

func TestOnceRunsOnceUntilItsWindowIsEvicted(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, algorithm string) {
		a, b, c := startCluster(t, algorithm)
		tick := func(at *testAgent) *process {
			return at.ask("run", "--once=1h", "--busy-exit=0", "job", "--", "echo", "ran").start()
		}
		ran := ""
		for _, p := range []*process{tick(a), tick(b), tick(c)} {
			ran += p.exits(0)
		}
		require.Equal(t, "ran\n", ran)
		b.ask("run", "--once=1h", "job", "--", "true").exits(exitBusy)
		require.Contains(t, c.ask("evict", "--lock=job").exits(0), "Ended 1 hold")
		require.Equal(t, "ran\n", tick(b).exits(0))
	})
}

func TestEvictEndsJustWhatItIsTold(t *testing.T) {
	t.Parallel()
	a, b, c := startCluster(t, "token-ring")
	first, second := a.holdOpen("--shared", "x"), a.holdOpen("--shared", "x")
	other, last := a.holdOpen("y"), a.holdOpen("z")

	require.Contains(t, b.ask("evict", "--lock=x", "--fence", other.firstLine()).exits(0), "no such hold")
	require.Contains(t, b.ask("evict", "--lock=x", "--fence", first.firstLine()).exits(0), "Ended 1 hold")
	require.Contains(t, first.exits(exitLost), "evicted")

	claim := c.claims("who", "y")[0]
	require.Equal(t, "a", claim.Host)
	require.True(t, strings.HasSuffix(claim.Node, fmt.Sprint("/", other.Process.Pid)), claim.Node)
	require.Equal(t, claim.Node+" sh", claim.Note)
	require.Contains(t, c.ask("evict", claim.Node).with("PEERLOCK_LOCK=z").exits(0), "1 hold") // As within a run.
	other.exits(exitLost)

	for _, p := range []*process{second, last} {
		p.signal(syscall.SIGTERM)
		p.exits(exitSignal + int(syscall.SIGTERM))
	}
}

func TestAPrefixFindsANameAmongMoreThanCanBeListed(t *testing.T) {
	t.Parallel()
	a := startAlone(t, "--allow-guests")
	b := startAgent(t, "--name=b", "--allow-guests", "--join="+a.addr)
	awaitReady(b)
	guest, err := mutex.Start(mutex.Config{Guest: true, Cluster: t.Name(), Join: []string{a.addr}, Secret: testSecret})
	require.NoError(t, err)
	defer guest.Close()
	for i := range 1100 {
		hold, err := guest.Lock(t.Context(), fmt.Sprint("n/", i))
		require.NoError(t, err)
		defer hold.Unlock()
	}
	for _, at := range []*testAgent{a, b} {
		require.Contains(t, at.ask("locks").exits(0), "more than can be listed")
		require.Len(t, at.claims("locks", "--prefix=n/109"), 11)
		require.Contains(t, at.ask("locks", "--prefix=m").exits(0), "Nobody")
	}
}
