//go:build linux || darwin

package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/transport"
)

func (a *testAgent) claims(args ...string) []mutex.Claim {
	return decode[mutex.Inspection](a.T, a.ask(append(args, "--json")...).Exits(0)).Claims
}

func TestAJobOutlivesARestartOfEveryAgent(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, algorithm string) {
		a, b, c := startCluster(t, algorithm)
		holder := a.holdOpen("job")
		agents := []*testAgent{a, b, c}
		for i, old := range agents {
			old.Signal(syscall.SIGTERM)
			old.Exits(0)
			other := agents[(i+1)%3]
			// The first address leads nowhere.
			old.ask("run", "--addr", old.addr+", "+other.addr, "--try", "job", "--", "true").Exits(exitBusy)
			old.ask("who", "--addr", old.addr, "--addr", other.addr, "job").Exits(0)
			agents[i] = startAgent(t, append(old.flags, "--join="+other.addr)...)
			awaitReady(agents[i])
		}
		holder.Signal(syscall.SIGTERM)
		holder.Exits(exitSignal + int(syscall.SIGTERM))
	})
}

func TestMembersThatCannotServeDoNotDefeatTheRestOfAList(t *testing.T) {
	t.Parallel()
	a := startWithLongLease(t) // A guest that began at one of the others would stay for half an hour.
	frozen, quorumless := startAgent(t, "--name=f", "--expect=2"), startAgent(t, "--name=q", "--expect=2", "--lease=1h")
	frozen.Signal(syscall.SIGSTOP)
	ask := func(args ...string) *procs.Command {
		return peerlock(t, args...).With("PEERLOCK_ADDR=" + frozen.addr + "," + quorumless.addr + "," + a.addr)
	}
	require.Contains(t, ask("who", "x").Exits(0), "x")
	require.Contains(t, ask("evict", "--lock=x").Exits(0), "no such hold")
	require.Contains(t, ask("run", "x", "--", os.Args[0], "run", "x", "--", "true").Exits(exitUsage), "deadlock")
}

func TestTheSearchForAMemberThatCanGrantLeavesTimeToAskWhyNot(t *testing.T) {
	t.Parallel()
	frozen, quorumless := startAgent(t, "--name=f", "--expect=2"), startAgent(t, "--name=q", "--expect=2", "--lease=1h")
	frozen.Signal(syscall.SIGSTOP)
	c := client{addrs: []string{frozen.addr, quorumless.addr}, preferReady: true}
	ctx, cancel := context.WithTimeout(t.Context(), listenTimeout)
	defer cancel()
	require.NoError(t, c.dialWith(ctx, transport.Config{Cluster: t.Name(), Secret: testSecret}))
	defer c.close()
	require.Equal(t, quorumless.addr, c.addr)
	require.NoError(t, ctx.Err())
}

func TestAShortTimeoutOrALongListLeavesTheLastAddressTime(t *testing.T) {
	require.Equal(t, 100*time.Millisecond, headStart(3, answerTimeout))
	for _, addrs := range []int{2, 10, 64} {
		for _, left := range []time.Duration{190 * time.Millisecond, answerTimeout} {
			require.Less(t, time.Duration(addrs-1)*headStart(addrs, left), min(formTimeout, left/4))
		}
	}
}

func TestAWaitGivesUpOnAFrozenNode(t *testing.T) {
	t.Parallel()
	a := startAlone(t)
	a.holdOpen("job")
	waiter := a.ask("run", "job", "--", "true").Begin()
	a.awaitClaims("job", 2)
	a.Signal(syscall.SIGSTOP)
	require.Contains(t, waiter.Exits(exitUnavailable), "stopped answering")
}

func TestOnceRunsOnceUntilItsWindowIsEvicted(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, algorithm string) {
		a, b, c := startCluster(t, algorithm)
		tick := func(at *testAgent) *procs.Command {
			return at.ask("run", "--once=1h", "--busy-exit=0", "job", "--", "echo", "ran").Begin()
		}
		ran := ""
		for _, p := range []*procs.Command{tick(a), tick(b), tick(c)} {
			ran += p.Exits(0)
		}
		require.Equal(t, "ran\n", ran)
		b.ask("run", "--once=1h", "job", "--", "true").Exits(exitBusy)
		require.Contains(t, c.ask("evict", "--lock=job").With("PEERLOCK_FENCE=1").Exits(0), "Ended 1 hold") // As within a run.
		require.Equal(t, "ran\n", tick(b).Exits(0))
	})
}

func TestAWindowOfRunOutlastsTheAgentThatGrantedIt(t *testing.T) {
	t.Parallel()
	a, b, _ := startCluster(t, "ricart-agrawala")
	require.Equal(t, "ran\n", a.ask("run", "--once=1h", "job", "--", "echo", "ran").Exits(0))
	a.Signal(syscall.SIGKILL)
	b.ask("run", "another", "--", "true").Exits(0)
	b.ask("run", "--once=1h", "job", "--", "true").Exits(exitBusy)
}

func TestEvictEndsJustWhatItIsTold(t *testing.T) {
	t.Parallel()
	a, b, c := startCluster(t, "token-ring")
	first, second := a.holdOpen("--shared", "x"), a.holdOpen("--shared", "x")
	other, last := a.holdOpen("y"), a.holdOpen("z")

	require.Contains(t, b.ask("evict", "--lock=x", "--fence", other.Line()).Exits(0), "no such hold")
	require.Contains(t, b.ask("evict", "--lock=x", "--fence", first.Line()).Exits(0), "Ended 1 hold")
	require.Contains(t, first.Exits(exitLost), "evicted")

	claim := c.claims("who", "y")[0]
	require.Equal(t, "a", claim.Host)
	require.True(t, strings.HasSuffix(claim.Node, fmt.Sprint("/", other.Process.Pid)), claim.Node)
	require.Equal(t, claim.Node+" sh", claim.Note)
	require.Contains(t, c.ask("evict", claim.Node).With("PEERLOCK_LOCK=z", "PEERLOCK_FENCE=1").Exits(0), "1 hold") // As within a run.
	other.Exits(exitLost)

	for _, p := range []*procs.Command{second, last} {
		p.Signal(syscall.SIGTERM)
		p.Exits(exitSignal + int(syscall.SIGTERM))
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
		require.Contains(t, at.ask("locks").Exits(0), "more than can be listed")
		require.Len(t, at.claims("locks", "--prefix=n/109"), 11)
		require.Contains(t, at.ask("locks", "--prefix=m").Exits(0), "Nobody")
	}
}
