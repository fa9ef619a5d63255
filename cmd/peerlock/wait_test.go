//go:build unix

package main

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func (p *process) awaitComplaint(text string) {
	p.t.Helper()
	eventually(p.t, "stderr says "+text, func() bool { return strings.Contains(p.stderr.String(), text) })
}

func vacantAddr(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func TestVerbsWaitForANodeThatIsStarting(t *testing.T) {
	t.Parallel()
	addr := vacantAddr(t)
	ask := func(args ...string) *process { return peerlock(t, args...).with("PEERLOCK_ADDR=" + addr).start() }
	run := ask("run", "backup", "--", os.Args[0], "who", "backup")
	reports := []*process{ask("status"), ask("locks"), ask("who", "x")}
	refusals := []*process{ask("evict", "nobody"), ask("recover")}
	time.Sleep(startTimeout / 10)
	a := startAlone(t, "--bind="+addr)
	require.Contains(t, run.exits(0), "held")
	for _, p := range reports {
		p.exits(0)
	}
	for _, p := range refusals {
		<-p.exited
		require.NotContains(t, p.stderr.String(), "check that a node runs there")
	}

	a.signal(syscall.SIGKILL)
	a.exits(-1)
	require.Contains(t, ask("run", "job", "--", "true").exits(exitUnavailable), "check that a node runs there")
}

func TestAWaitSaysWhoHoldsTheName(t *testing.T) {
	t.Parallel()
	a := startAlone(t, "--lease=1h")
	holder := a.holdOpen("job\x1b")
	waiter := a.ask("run", "job\x1b", "--", "echo", "ran").start()
	waiter.awaitComplaint("\n")
	holder.signal(syscall.SIGTERM)
	waiter.exits(0)
	require.Regexp(t, `^peerlock: waiting for lock "job\\x1b", held by \S+/\d+ via a for \d+s \(\S+/\d+ sh\)\n$`, waiter.stderr.String())
	require.Equal(t, "ran\n", waiter.stdout.String())
}

// The node is alone and has no data directory, so it comes back knowing nothing of the holder.
func TestAWaitOutlastsARestartAndTheForgottenHolder(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			a := startAlone(t)
			holder := a.ask("run", "job", "--", "sh", "-c", stubborn).start()
			var group string
			_, err := fmt.Sscan(holder.firstLine(), &group)
			require.NoError(t, err)
			waiter := a.ask("run", "job", "--", "sh", "-c", successor, "sh", group, "0").start()
			quitter := a.ask("run", "job", "--", "true").start()
			waiter.awaitComplaint("waiting for lock")
			quitter.awaitComplaint("waiting for lock")

			a.signal(signal)
			quitter.awaitComplaint("lost touch")
			quitter.signal(syscall.SIGTERM)
			quitter.exits(exitSignal + int(syscall.SIGTERM))
			<-a.exited
			startAlone(t, "--bind="+a.addr)
			waiter.exits(0)
			holder.exits(exitLost)
		})
	}
}

func TestTimeoutEndsTheWaitForANodeThatStaysAway(t *testing.T) {
	t.Parallel()
	a := startAlone(t)
	a.holdOpen("job")
	waiter := a.ask("run", "--timeout=3s", "job", "--", "true").start()
	a.awaitClaims("job", 2)
	a.signal(syscall.SIGKILL)
	require.Contains(t, waiter.exits(exitUnavailable), a.addr)
}

func TestRunWithinItsOwnLockFails(t *testing.T) {
	t.Parallel()
	a := startAlone(t, "--lease=1h")
	nested := func(holds ...string) *process {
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
		text := nested(holds...).exits(exitUsage)
		require.Contains(t, text, "not reentrant")
		require.NotContains(t, text, "waiting", "it should fail before the wait is worth a mention")
	}
	nested("x", "y").exits(0)
	nested("--shared x", "--shared x").exits(0)
	nested("--limit=2 s", "--limit=2 s").exits(0)
	nested("x", "--limit=1 x").exits(0)
	nested("x", "--try x").exits(exitBusy)

	// An environment may outlive its hold, as in a tmux server, or come from another cluster.
	holder := a.holdOpen("x")
	waiter := nested("x").with("PEERLOCK_LOCK=x", "PEERLOCK_FENCE=1").start()
	waiter.awaitComplaint("waiting for lock x")
	holder.signal(syscall.SIGTERM)
	waiter.exits(0)
}
