//go:build linux || darwin

package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
)

func TestVerbsWaitForANodeThatIsStarting(t *testing.T) {
	t.Parallel()
	addr := procs.VacantAddr(t)
	ask := func(args ...string) *procs.Command { return peerlock(t, args...).With("PEERLOCK_ADDR=" + addr).Begin() }
	run := ask("run", "backup", "--", os.Args[0], "who", "backup")
	others := []*procs.Command{ask("status"), ask("locks"), ask("who", "x"), ask("evict", "nobody"), ask("recover")}
	time.Sleep(listenTimeout / 10)
	a := startAlone(t, "--bind="+addr)
	require.Contains(t, run.Exits(0), "held")
	require.Contains(t, others[0].Exits(0), "can grant", "status did not wait for the cluster to form")
	for _, p := range others {
		<-p.Exited
		require.NotContains(t, p.Err.String(), "check that a node runs there")
	}

	a.Signal(syscall.SIGKILL)
	a.Exits(-1)
	require.Contains(t, ask("run", "job", "--", "true").Exits(exitUnavailable), "check that a node runs there")
}

func TestAWaitSaysWhoHoldsTheName(t *testing.T) {
	t.Parallel()
	a := startWithLongLease(t)
	holder := a.holdOpen("job\x1b")
	waiter := a.ask("run", "job\x1b", "--", "echo", "ran").Begin()
	waiter.Says("\n")
	holder.Signal(syscall.SIGTERM)
	waiter.Exits(0)
	require.Regexp(t, `^peerlock: waiting for lock "job\\x1b", held by \S+/\d+ via a for \d+s \(\S+/\d+ sh\)\n$`, waiter.Err.String())
	require.Equal(t, "ran\n", waiter.Out.String())
}

// The node is alone and has no data directory, so it comes back knowing nothing of the holder.
func TestAWaitOutlastsARestartAndTheForgottenHolder(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			a := startAlone(t)
			holder := a.ask("run", "job", "--", "sh", "-c", stubborn).Begin()
			var group string
			_, err := fmt.Sscan(holder.Line(), &group)
			require.NoError(t, err)
			waiter := a.ask("run", "job", "--", "sh", "-c", successor, "sh", group, "0").Begin()
			quitter := a.ask("run", "job", "--", "true").Begin()
			waiter.Says("waiting for lock")
			quitter.Says("waiting for lock")

			a.Signal(signal)
			quitter.Says("lost touch")
			quitter.Signal(syscall.SIGTERM)
			quitter.Exits(exitSignal + int(syscall.SIGTERM))
			<-a.Exited
			startAlone(t, "--bind="+a.addr)
			waiter.Exits(0)
			holder.Exits(exitLost)
		})
	}
}

func TestTimeoutEndsTheWaitForANodeThatStaysAway(t *testing.T) {
	t.Parallel()
	a := startAlone(t)
	a.holdOpen("job")
	waiter := a.ask("run", "--timeout=3s", "job", "--", "true").Begin()
	a.awaitClaims("job", 2)
	a.Signal(syscall.SIGKILL)
	require.Contains(t, waiter.Exits(exitUnavailable), a.addr)
}

func TestRunWithinItsOwnLockFails(t *testing.T) {
	t.Parallel()
	a := startWithLongLease(t)
	nested := func(holds ...string) *procs.Command {
		var argv []string
		for _, hold := range holds {
			argv = append(argv, strings.Fields("run "+hold+" --")...)
			argv = append(argv, os.Args[0])
		}
		return a.ask(append(argv[:len(argv)-1], "true")...)
	}
	for _, holds := range [][]string{
		{"x", "x"}, {"x", "y", "x"}, {"x", "--shared x"}, {"--shared x", "x"}, {"--limit=2 s", "--limit=2 s", "--limit=2 s"},
	} {
		text := nested(holds...).Exits(exitUsage)
		require.Contains(t, text, "not reentrant")
		require.NotContains(t, text, "waiting", "it should fail before the wait is worth a mention")
	}
	nested("x", "y").Exits(0)
	nested("--shared x", "--shared x").Exits(0)
	nested("--limit=2 s", "--limit=2 s").Exits(0)
	nested("x", "--limit=1 x").Exits(0)
	nested("x", "--try x").Exits(exitBusy)

	// An environment may outlive its hold, as in a tmux server, or come from another cluster.
	holder := a.holdOpen("x")
	waiter := nested("x").With("PEERLOCK_LOCK=x", "PEERLOCK_FENCE=1").Begin()
	waiter.Says("waiting for lock x")
	holder.Signal(syscall.SIGTERM)
	waiter.Exits(0)
}
