//go:build unix

package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// holdOpen starts a run whose command goes on until it is signalled.
func (a *testAgent) holdOpen(flagsAndName ...string) *process {
	p := a.ask(append(append([]string{"run"}, flagsAndName...), "--", "sh", "-c", "echo $PEERLOCK_FENCE; exec sleep 60")...).start()
	p.firstLine()
	return p
}

func TestRunPassesOnWhatTheCommandNeeds(t *testing.T) {
	t.Parallel()
	a := startAlone(t)

	p := a.ask("run", "a name", "--", "sh", "-c", `cat; printf '[%s]' "$PEERLOCK_LOCK" "$@"; exit 7`, "sh", "", " x ", "--", "--try")
	p.Stdin = strings.NewReader("input ")
	require.Equal(t, "input [a name][][ x ][--][--try]", p.exits(7))

	var fences [2]int64
	for i := range fences {
		_, err := fmt.Sscan(a.ask("run", "job", "--", "printenv", "PEERLOCK_FENCE").with("PEERLOCK_FENCE=1").exits(0), &fences[i])
		require.NoError(t, err)
	}
	require.Greater(t, fences[1], fences[0])

	a.ask("run", "job", "--", "sh", "-c", "kill -9 $$").exits(exitSignal + 9)
	a.ask("run", "job", "--", "no-such-command").exits(exitNotFound)
	a.ask("run", "job", "--", writeFile(t, "plain", "text")).exits(exitCannotRun)
	garbage := writeFile(t, "garbage", "\x00\x01")
	require.NoError(t, os.Chmod(garbage, 0o700))
	a.ask("run", "job", "--", garbage).exits(exitCannotRun)
	a.ask("run", "--try", "job", "--", "true").exits(0)
	require.Contains(t, a.ask("run", strings.Repeat("n", 1025), "--", "true").exits(exitUsage), "1025")

	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM, syscall.SIGUSR1} {
		p := a.ask("run", "job", "--", "sh", "-c", fmt.Sprintf("trap 'exit 9' %d; echo ready; sleep 60 & wait", signal)).start()
		p.firstLine()
		p.signal(syscall.SIGTSTP) // It must not suspend run.
		p.signal(signal)
		p.exits(9)
	}
}

func TestRunWaitsTriesAndTimesOut(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, algorithm string) {
		a, b, _ := startCluster(t, algorithm)
		holder := a.holdOpen("job")
		require.Contains(t, b.ask("run", "--try", "job", "--", "echo", "ran").exits(exitBusy), "is taken")
		require.Empty(t, b.ask("run", "job", "--", "echo", "ran").with("PEERLOCK_TRY=true", "PEERLOCK_BUSY_EXIT=0").exits(0))
		require.Contains(t, b.ask("run", "--timeout=1s", "job", "--", "echo", "ran").exits(exitBusy), "still taken")
		a.awaitClaims("job", 1)

		quitter := b.ask("run", "job", "--", "echo", "ran").start()
		a.awaitClaims("job", 2)
		quitter.signal(syscall.SIGTERM)
		quitter.exits(exitSignal + int(syscall.SIGTERM))
		require.Empty(t, quitter.stdout.String())
		a.awaitClaims("job", 1)

		waiter := b.ask("run", "job", "--", "echo", "ran").start()
		a.awaitClaims("job", 2)
		holder.signal(syscall.SIGTERM)
		waiter.exits(0)
		require.Equal(t, "ran\n", waiter.stdout.String())

		readers := []*process{a.holdOpen("--shared", "table"), b.holdOpen("--shared", "table")}
		b.ask("run", "--try", "table", "--", "true").exits(exitBusy)
		places := []*process{a.holdOpen("--limit=2", "pool"), b.holdOpen("--limit=2", "pool")}
		b.ask("run", "--limit=2", "--timeout=1s", "pool", "--", "true").exits(exitBusy)
		for _, p := range append(readers, places...) {
			p.signal(syscall.SIGTERM)
			p.exits(exitSignal + int(syscall.SIGTERM))
		}
	})
}

func TestAShortTimeoutFindsTheLockTakenAndNotTheNodeSilent(t *testing.T) {
	t.Parallel()
	a := startAlone(t, "--lease=1h")
	holder := a.holdOpen("job")
	eventually(t, "a run finds the lock taken", func() bool { // A busy machine may really be too slow.
		p := a.ask("run", "--timeout", (watchPace / 2).String(), "job", "--", "true").start()
		<-p.exited
		return p.ProcessState.ExitCode() == exitBusy
	})
	holder.signal(syscall.SIGTERM)
	holder.exits(exitSignal + int(syscall.SIGTERM))
}

func TestRunLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	a := startAlone(t, "--lease=1h") // So only a confirmed release frees the name in time.
	group, err := strconv.Atoi(strings.TrimSpace(a.ask("run", "job", "--", "sh", "-c", "trap '' TERM; sleep 60 & echo $$").exits(0)))
	require.NoError(t, err)
	require.ErrorIs(t, syscall.Kill(-group, 0), syscall.ESRCH)
	a.ask("run", "--try", "job", "--", "true").exits(0)
}

func TestLosingCommandMayCleanUp(t *testing.T) {
	t.Parallel()
	a := startAlone(t, "--lease=1h")
	holder := a.ask("run", "job", "--", "sh", "-c", "trap 'echo tidy; exit 0' TERM; echo ready; sleep 60 & wait").start()
	holder.firstLine()
	a.ask("evict", "a").exits(0)
	require.Contains(t, holder.exits(exitLost), "tidy")
	a.ask("run", "--try", "job", "--", "true").exits(0)
}

func TestSilentClientLosesItsLockAndLearnsOfIt(t *testing.T) {
	t.Parallel()
	a := startAlone(t)
	holder := a.holdOpen("job")
	holder.signal(syscall.SIGSTOP)
	a.ask("run", "job", "--", "true").exits(0)
	holder.signal(syscall.SIGCONT)
	require.Contains(t, holder.exits(exitLost), "may have outlived")
}
