//go:build linux || darwin

package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
)

// lingerer prints its process id and that of the guardian, and ends only by SIGKILL.
const lingerer = `sh -c 'trap "" TERM HUP; echo $$ $GUARDIAN; exec sleep 60'`

// A job is a run in a process group of its own, whose command has started a lingerer.
type job struct {
	*procs.Command
	lingerer, guardian int
}

func (a *testAgent) startJob(script string) job {
	j := job{Command: a.ask("run", "job", "--", "sh", "-c", "export GUARDIAN=$PPID; "+script)}
	j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, err := fmt.Sscan(j.Begin().Line(), &j.lingerer, &j.guardian)
	require.NoError(a.T, err)
	return j
}

// startSuccessor starts a run that waits for the job's lock, and then fails if the lingerer is alive.
func (a *testAgent) startSuccessor(j job) *procs.Command {
	next := a.ask("run", "job", "--", "sh", "-c", fmt.Sprint("! kill -0 ", j.lingerer)).Begin()
	a.awaitClaims("job", 2)
	return next
}

func TestTheJobIsDeadBeforeTheNextHolderStartsThoughRunIsKilled(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, needs string }{
		"a child":            {script: lingerer + "; true"},
		"in another group":   {script: "timeout 60 " + lingerer + "; true", needs: "timeout"},
		"in another session": {script: "(setsid " + lingerer + " &); sleep 60", needs: "setsid"},
		"of another user":    {script: "exec setpriv --reuid 65534 --regid 65534 --clear-groups setsid -w " + lingerer, needs: "setpriv"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(c.needs); c.needs != "" && (err != nil || runtime.GOOS != "linux") {
				t.Skip("it needs Linux and", c.needs)
			} else if c.needs == "setpriv" && os.Getuid() != 0 {
				t.Skip("it needs root")
			}
			a := startAlone(t)
			for _, victim := range []func(job) int{
				func(j job) int { return j.Process.Pid },
				func(j job) int { return -j.Process.Pid },
			} {
				j := a.startJob(c.script)
				next := a.startSuccessor(j)
				require.NoError(t, syscall.Kill(victim(j), syscall.SIGKILL))
				next.Exits(0)
				require.Contains(t, j.Exits(-1), "run was killed")
			}

			j := a.startJob(c.script)
			next := a.startSuccessor(j)
			require.NoError(t, syscall.Kill(j.guardian, syscall.SIGKILL))
			next.Exits(0)
			require.Contains(t, j.Exits(exitSignal+int(syscall.SIGKILL)), "guards the command has died")
		})
	}
}

// Ctrl-C may end the job and the guardian before run can pass its own SIGINT on. Run must still die of that signal,
// or else the script that started it goes on.
func TestRunDiesOfASIGINTThatComesTooLateForTheGuardian(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	awaitState := func(pid int, state string) {
		procs.Eventually(t, fmt.Sprint(pid, " is in the state ", state), func() bool {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			require.NoError(t, err)
			return strings.Contains(string(status), "State:\t"+state)
		})
	}
	j := startAlone(t).startJob("exec " + lingerer)
	j.Signal(syscall.SIGSTOP)
	awaitState(j.Process.Pid, "T")
	require.NoError(t, syscall.Kill(j.lingerer, syscall.SIGINT))
	awaitState(j.guardian, "Z")
	j.Signal(syscall.SIGINT)
	j.Signal(syscall.SIGCONT)
	j.Exits(-1)
}

// Run may not signal this job, just as a user may not signal what sudo has started.
func TestAJobThatCannotBeKilledKeepsItsLockAfterRunIsKilled(t *testing.T) {
	t.Parallel()
	setpriv, err := exec.LookPath("setpriv")
	if err != nil || os.Getuid() != 0 {
		t.Skip("it needs root and setpriv")
	}
	a := startAlone(t)
	holder := a.ask("run", "job", "--", setpriv, "--reuid=65534", "sh", "-c", "echo $$; exec sleep 60")
	holder.Path, holder.Args = setpriv, append([]string{setpriv, "--bounding-set=-kill"}, holder.Args...)
	pid, err := strconv.Atoi(holder.Begin().Line())
	require.NoError(t, err)
	holder.Signal(syscall.SIGKILL)
	a.ask("run", "--timeout=3s", "job", "--", "true").Exits(exitBusy)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	a.ask("run", "job", "--", "true").Exits(0)
}

func TestARunThatIsKilledWhileItWaitsStartsNothing(t *testing.T) {
	t.Parallel()
	a := startAlone(t)
	holder := a.holdOpen("job")
	waiter := a.ask("run", "job", "--", "echo", "ran").Begin()
	a.awaitClaims("job", 2)
	waiter.Signal(syscall.SIGKILL)
	a.awaitClaims("job", 1)
	holder.Signal(syscall.SIGTERM)
	a.ask("run", "job", "--", "true").Exits(0)
	require.NotContains(t, waiter.Exits(-1), "ran")
}

func TestAJobKeepsItsLockWhileRunOrItsGuardianIsStopped(t *testing.T) {
	t.Parallel()
	a := startAlone(t)
	j := a.startJob(lingerer)
	require.NoError(t, syscall.Kill(j.guardian, syscall.SIGSTOP))
	a.ask("run", "--timeout=2500ms", "job", "--", "true").Exits(exitBusy)
	require.NoError(t, syscall.Kill(-j.Process.Pid, syscall.SIGSTOP))
	a.ask("run", "--timeout=2500ms", "job", "--", "true").Exits(exitBusy)
	j.Signal(syscall.SIGCONT)
	j.Signal(syscall.SIGUSR1)
	j.Exits(exitSignal + int(syscall.SIGUSR1))
}

func TestTheCommandGetsTheFilesOfRunAndNothingOfItsGuardian(t *testing.T) {
	t.Parallel()
	a := startAlone(t)
	file, err := os.Open(writeFile(t, "third", "text\n"))
	require.NoError(t, err)
	defer file.Close()
	const script = `cat <&3; env | grep GUARDIAN; for fd in 4 5 6 7 8 9; do (: <&$fd) 2>/dev/null && echo $fd is open; done; test ! -S /dev/fd/10`
	p := a.ask("run", "job", "--", "sh", "-c", script)
	p.ExtraFiles = []*os.File{file}
	require.Equal(t, "text\n", p.Exits(0))
	require.Contains(t, a.ask("run", "job", "--", "true").With("PEERLOCK_GUARDIAN_FD=0").Exits(exitUsage), "unset it")
}

func TestRunStartsItsGuardianWithoutProc(t *testing.T) {
	t.Parallel()
	const hideProc = "mount -t tmpfs none /proc"
	if exec.Command("unshare", "--mount", "sh", "-c", hideProc).Run() != nil {
		t.Skip("it needs a mount namespace of its own")
	}
	p := startAlone(t).ask("run", "job", "--", "echo", "ran")
	p.Args = append([]string{"unshare", "--mount", "sh", "-c", hideProc + ` && exec "$@"`, "sh"}, p.Args...)
	p.Path = exec.Command("unshare").Path
	require.Regexp(t, `^ran\n(==\d+==WARNING: .*\n)*$`, p.Exits(0)) // The race detector's runtime warns that /proc is missing.
}

func TestSilentClientLosesItsLockAndLearnsOfIt(t *testing.T) {
	t.Parallel()
	a := startAlone(t)
	holder := a.ask("run", "job", "--", "sh", "-c", "echo $PPID; exec sleep 60").Begin()
	guardian, err := strconv.Atoi(strings.TrimSpace(holder.Line()))
	require.NoError(t, err)
	holder.Signal(syscall.SIGSTOP)
	procs.Eventually(t, "the lock is free", func() bool {
		require.NoError(t, syscall.Kill(guardian, syscall.SIGSTOP)) // Run continues it, until run has stopped too.
		return len(a.claims("who", "job")) == 0
	})
	holder.Signal(syscall.SIGCONT)
	require.Regexp(t, `may have outlived .*this process was paused.* \(paused\)`, holder.Exits(exitLost))
}
