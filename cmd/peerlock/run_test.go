//go:build linux || darwin

package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
)

// holdOpen starts a run whose command goes on until it is signalled.
func (a *testAgent) holdOpen(flagsAndName ...string) *procs.Command {
	p := a.ask(append(append([]string{"run"}, flagsAndName...), "--", "sh", "-c", "echo $PEERLOCK_FENCE; exec sleep 60")...).Begin()
	p.Line()
	return p
}

func TestRunPassesOnWhatTheCommandNeeds(t *testing.T) {
	t.Parallel()
	a := startAlone(t)

	p := a.ask("run", "a name", "--", "sh", "-c", `cat; printf '[%s]' "$PEERLOCK_LOCK" "$@"; exit 7`, "sh", "", " x ", "--", "--try")
	p.Stdin = strings.NewReader("input ")
	require.Equal(t, "input [a name][][ x ][--][--try]", p.Exits(7))

	var fences [2]int64
	for i := range fences {
		_, err := fmt.Sscan(a.ask("run", "job", "--", "printenv", "PEERLOCK_FENCE").With("PEERLOCK_FENCE=1").Exits(0), &fences[i])
		require.NoError(t, err)
	}
	require.Greater(t, fences[1], fences[0])

	a.ask("run", "job", "--", "sh", "-c", "kill -9 $$").Exits(exitSignal + 9)
	a.ask("run", "job", "--", "no-such-command").Exits(exitNotFound)
	a.ask("run", "job", "--", writeFile(t, "plain", "text")).Exits(exitCannotRun)
	garbage := writeFile(t, "garbage", "\x00\x01")
	require.NoError(t, os.Chmod(garbage, 0o700))
	a.ask("run", "job", "--", garbage).Exits(exitCannotRun)
	a.ask("run", "--try", "job", "--", "true").Exits(0)
	require.Contains(t, a.ask("run", strings.Repeat("n", 1025), "--", "true").Exits(exitUsage), "1025")

	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM, syscall.SIGUSR1} {
		p := a.ask("run", "job", "--", "sh", "-c", fmt.Sprintf("trap 'exit 9' %d; echo ready; sleep 60 & wait", signal)).Begin()
		p.Line()
		p.Signal(syscall.SIGTSTP) // It must not suspend run.
		p.Signal(signal)
		p.Exits(9)
	}
}

func TestRunWaitsTriesAndTimesOut(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, algorithm string) {
		a, b, _ := startCluster(t, algorithm)
		holder := a.holdOpen("job")
		require.Contains(t, b.ask("run", "--try", "job", "--", "echo", "ran").Exits(exitBusy), "is taken")
		require.Empty(t, b.ask("run", "job", "--", "echo", "ran").With("PEERLOCK_TRY=true", "PEERLOCK_BUSY_EXIT=0").Exits(0))
		require.Contains(t, b.ask("run", "--timeout=1s", "job", "--", "echo", "ran").Exits(exitBusy), "still taken")
		a.awaitClaims("job", 1)

		quitter := b.ask("run", "job", "--", "echo", "ran").Begin()
		a.awaitClaims("job", 2)
		quitter.Signal(syscall.SIGTERM)
		quitter.Exits(exitSignal + int(syscall.SIGTERM))
		require.Empty(t, quitter.Out.String())
		a.awaitClaims("job", 1)

		waiter := b.ask("run", "job", "--", "echo", "ran").Begin()
		a.awaitClaims("job", 2)
		holder.Signal(syscall.SIGTERM)
		waiter.Exits(0)
		require.Equal(t, "ran\n", waiter.Out.String())

		readers := []*procs.Command{a.holdOpen("--shared", "table"), b.holdOpen("--shared", "table")}
		b.ask("run", "--try", "table", "--", "true").Exits(exitBusy)
		places := []*procs.Command{a.holdOpen("--limit=2", "pool"), b.holdOpen("--limit=2", "pool")}
		b.ask("run", "--limit=2", "--timeout=1s", "pool", "--", "true").Exits(exitBusy)
		for _, p := range append(readers, places...) {
			p.Signal(syscall.SIGTERM)
			p.Exits(exitSignal + int(syscall.SIGTERM))
		}
	})
}

// Such a wait ends before its first look at the guest.
func TestAShortTimeoutFindsTheLockTakenAndNotTheNodeSilent(t *testing.T) {
	t.Parallel()
	c := startWithLongLease(t).client()
	cfg, err := c.loadCredentials()
	require.NoError(t, err)
	guest, err := c.startGuest(cfg, machine)
	require.NoError(t, err)
	defer guest.Close()
	procs.Eventually(t, "the guest has a host", func() bool { return guest.Status().Ready })

	r := runner{client: *c, runOptions: runOptions{name: "job", timeout: pollInterval / 2, busyCode: exitBusy}}
	require.ErrorContains(t, r.timedOut(&hostMonitor{client: c, guest: guest}), "is still taken")
}

func TestRunLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	a := startWithLongLease(t) // So only a confirmed release frees the name in time.
	group, err := strconv.Atoi(strings.TrimSpace(a.ask("run", "job", "--", "sh", "-c", "trap '' TERM; sleep 60 & echo $$").Exits(0)))
	require.NoError(t, err)
	require.ErrorIs(t, syscall.Kill(-group, 0), syscall.ESRCH)
	a.ask("run", "--try", "job", "--", "true").Exits(0)
}

func TestLosingCommandMayCleanUp(t *testing.T) {
	t.Parallel()
	a := startWithLongLease(t)
	holder := a.ask("run", "job", "--", "sh", "-c", "trap 'echo tidy; exit 0' TERM; echo ready; sleep 60 & wait").Begin()
	holder.Line()
	a.ask("evict", "a").Exits(0)
	require.Contains(t, holder.Exits(exitLost), "tidy")
	a.ask("run", "--try", "job", "--", "true").Exits(0)
}
