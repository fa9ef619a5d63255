package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/peerlock/peerlock/internal/harness/procs"
)

// bash prepares a script in which $RUN puts a command under the lock "job".
func (a *testAgent) bash(t *testing.T, script string) *procs.Command {
	path, err := exec.LookPath("bash")
	if err != nil {
		t.Skip(err)
	}
	p := a.ask()
	p.T, p.Dir = t, t.TempDir()
	p.With("RUN=" + p.Path + " run job --")
	p.Path, p.Args = path, []string{"bash", "-c", script}
	return p
}

// likeFlock runs a test with run as $RUN, and again with flock(1), which shows that it asks for the right thing.
func likeFlock(t *testing.T, a *testAgent, script string, test func(t *testing.T, p *procs.Command)) {
	t.Run("run", func(t *testing.T) { test(t, a.bash(t, script)) })
	t.Run("flock", func(t *testing.T) {
		if _, err := exec.LookPath("flock"); err != nil {
			t.Skip(err)
		}
		test(t, a.bash(t, script).With("RUN=flock job"))
	})
}

// onTerminal starts the process on a terminal of its own, and returns the keyboard.
func onTerminal(p *procs.Command) io.Writer {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(p.T, err)
	p.T.Cleanup(func() { _ = keyboard.Close() })
	require.NoError(p.T, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(p.T, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(p.T, err)
	defer terminal.Close()
	p.Stdin, p.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p.Begin()
	return keyboard
}

func press(t *testing.T, keyboard io.Writer, keys string) {
	_, err := io.WriteString(keyboard, keys)
	require.NoError(t, err)
}

func requireDead(t *testing.T, pid string) {
	t.Helper()
	id, err := strconv.Atoi(pid)
	require.NoError(t, err)
	require.ErrorIs(t, syscall.Kill(id, 0), syscall.ESRCH)
}

func TestCtrlCStopsALoop(t *testing.T) {
	t.Parallel()
	a := startWithLongLease(t)
	const idle = "echo ready; for i in $(seq 600); do sleep 0.1; done"
	for name, command := range map[string]string{
		"dies of it":                      idle,
		"catches it":                      `trap "exit 1" INT; ` + idle,
		"has the terminal":                "read line; " + idle,
		"has the terminal and catches it": `trap "exit 1" INT; read line; ` + idle,
	} {
		t.Run(name, func(t *testing.T) {
			likeFlock(t, a, `for step in 1 2; do $RUN sh -c '`+command+`'; echo went on; exit; done`, func(t *testing.T, p *procs.Command) {
				keyboard := onTerminal(p)
				press(t, keyboard, "a line\n")
				p.Line()
				press(t, keyboard, "\x03")
				require.NotContains(t, p.Exits(-1), "went on")
				require.Equal(t, syscall.SIGINT, p.ProcessState.Sys().(syscall.WaitStatus).Signal())
			})
			a.ask("run", "--try", "job", "--", "true").Exits(0)
		})
	}

	t.Run("waits", func(t *testing.T) {
		holder := a.holdOpen("job")
		p := a.bash(t, "$RUN true; echo went on")
		keyboard := onTerminal(p)
		a.awaitClaims("job", 2)
		press(t, keyboard, "\x03")
		require.NotContains(t, p.Exits(-1), "went on")
		holder.Signal(syscall.SIGTERM)
	})
}

func TestTerminalPassesThroughTwoRuns(t *testing.T) {
	t.Parallel()
	const script = `both() { $RUN ${RUN/ job/ other} sh -c "$1"; }
		both 'read one'; read two; both 'read three; echo '$two' $three; read four'; echo went on`
	likeFlock(t, startWithLongLease(t), script, func(t *testing.T, p *procs.Command) {
		keyboard := onTerminal(p)
		press(t, keyboard, "1\n2\n3\n")
		require.Equal(t, "2 3", p.Line())
		press(t, keyboard, "\x03")
		require.NotContains(t, p.Exits(-1), "went on")
	})
}

func TestScriptGoesOnWithoutCtrlC(t *testing.T) {
	t.Parallel()
	likeFlock(t, startWithLongLease(t), `$RUN sh -c 'read line; exit 130'; code=$?; read line; echo $code $line`, func(t *testing.T, p *procs.Command) {
		press(t, onTerminal(p), "one\ntwo\n")
		p.Exits(0)
		require.Equal(t, "130 two\n", p.Out.String())
	})
}

func TestScriptNeedsNoInterpreterLine(t *testing.T) {
	t.Parallel()
	const script = `echo 'printf "[%s]" "$@"; exit 7' >script; chmod +x script; $RUN ./script 'a b' -c; PATH=.:$PATH $RUN script d`
	likeFlock(t, startWithLongLease(t), script, func(t *testing.T, p *procs.Command) {
		require.Equal(t, "[a b][-c][d]", p.Exits(7))
	})
}

func TestLastLinesReachTheLog(t *testing.T) {
	t.Parallel()
	a := startWithLongLease(t)
	for name, command := range map[string]string{
		"tee":                         "exec > >(tee log); seq 3",
		"slow, and kept from its end": "exec > >(sleep 1.5; tee log); sleep 60 & seq 3",
	} {
		t.Run(name, func(t *testing.T) {
			p := a.bash(t, "$RUN bash -c '"+command+"' && cat log")
			p.Exits(0)
			require.Equal(t, "1\n2\n3\n1\n2\n3\n", p.Out.String())
		})
	}
	t.Run("outside of run", func(t *testing.T) { // This tee is a child of run, and waits for it to end.
		p := a.bash(t, `($RUN seq 3 > >(tee log; echo end); true) | cat`)
		require.Equal(t, "1\n2\n3\nend\n", p.Exits(0))
	})
}

func TestEveryDescendantIsDeadBeforeTheNextHolderStarts(t *testing.T) {
	t.Parallel()
	const job = `sh -c 'trap "" TERM; echo $$; exec sleep 60'`
	for name, script := range map[string]string{
		"timeout":             "timeout 60 " + job + "; true",
		"daemon":              "(setsid " + job + " &); sleep 60",
		"reader left running": "setsid " + job + " < <(sleep 60) & exit",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := startAlone(t)
			link := newRelay(t)
			link.to <- a.addr
			holder := a.bash(t, `exec $RUN bash -c "$SCRIPT" > >(cat)`).With("SCRIPT=" + script).With(through(link.addr)...).Begin()
			next := a.ask("run", "job", "--", "sh", "-c", "! kill -0 "+holder.Line()).Begin()
			a.awaitClaims("job", 2)
			link.silent.Store(true)
			next.Exits(0)
			require.Contains(t, holder.Exits(exitLost), "the command was stopped")
		})
	}
}

// Its ancestors die of the same signal, and each death gives it a new parent.
func TestDescendantInAnotherGroupMayCleanUp(t *testing.T) {
	t.Parallel()
	const script = `nest() { if [ $1 = 0 ]; then setsid sh -c "$JOB"; else (nest $(($1 - 1))); fi; true; }; nest $0`
	const job = `trap "echo tidy; exit" TERM; echo ready; for i in $(seq 600); do sleep 0.1; done`
	for _, depth := range []string{"0", "3", "30"} {
		t.Run(depth, func(t *testing.T) {
			t.Parallel()
			a := startWithLongLease(t)
			holder := a.ask("run", "job", "--", "sh", "-c", script, depth).With("JOB=" + job).Begin()
			holder.Line()
			a.ask("evict", "a").Exits(0)
			require.Contains(t, holder.Exits(exitLost), "tidy")
		})
	}
}

func TestRunLeavesNoDaemonBehind(t *testing.T) {
	t.Parallel()
	a := startWithLongLease(t)
	requireDead(t, strings.TrimSpace(a.ask("run", "job", "--", "sh", "-c", "setsid sleep 60 & echo $!").Exits(0)))
}

// A reader that was spared while the inner run was killed would go on without the inner lock.
func TestJobOfAnInnerRunDiesWithIt(t *testing.T) {
	t.Parallel()
	a := startWithLongLease(t)
	pid := filepath.Join(t.TempDir(), "pid")
	const script = `"$0" run inner -- sh -c 'true | sh -c "echo \$\$ >$PID; sleep 10; echo outlived"' & for i in $(seq 300); do test -s $PID && exit; sleep 0.1; done`
	require.NotContains(t, a.ask("run", "job", "--", "sh", "-c", script, os.Args[0]).With("PID="+pid).Exits(0), "outlived")
	text, err := os.ReadFile(pid)
	require.NoError(t, err)
	requireDead(t, strings.TrimSpace(string(text)))
}
