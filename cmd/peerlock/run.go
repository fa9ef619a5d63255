package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/peerlock/peerlock/internal/command/supervise"
	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/system/clock"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
)

// A runner is one invocation of the verb run. It takes the lock, starts the command under a guard, and unlocks.
type runner struct {
	runOptions
	client         client
	enclosingHolds enclosingHolds
	guardian       *supervise.Guardian // guardian is nil in the process that the user started.
	signals        *supervise.Signals
	guest          *mutex.Node
	clock          *clock.Clock
}

func runVerb() *cobra.Command {
	r := runner{client: client{preferReady: true}}
	verb := &cobra.Command{
		Use:   "run [flags] NAME -- COMMAND [ARG...]",
		Short: "Run a command while holding a lock",
		Long: `Run waits for the lock NAME, and then runs COMMAND in a process group of its own.
When COMMAND exits, run kills any process that it left running, and then unlocks.
COMMAND finds its fence in PEERLOCK_FENCE. Run passes signals on to COMMAND, and
exits with its status.

If the lock is about to be lost, COMMAND and its descendants get SIGTERM and then
SIGKILL, so that they are dead before the next holder starts. Run then exits with 76.
If run itself is killed, a second process kills them all, and only then unlocks.
On a paused machine nothing can stop them in time, so have your storage check the fence.`,
		Example: `  peerlock run backup -- ./backup.sh
  peerlock run --try --busy-exit 0 nightly -- make report
  peerlock run --once 10m --busy-exit 0 hourly -- ./report.sh
  peerlock run --timeout 30s deploy -- sh -c 'migrate --fence "$PEERLOCK_FENCE"'
  peerlock run --limit 4 encoders -- ffmpeg -i in.mov out.mp4`,
		DisableFlagsInUseLine: true,
		Args: func(verb *cobra.Command, args []string) error {
			if verb.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("give a lock's name, then --, then a command")
			}
			return nil
		},
		RunE: func(verb *cobra.Command, args []string) error {
			r.name, r.enclosingHolds, r.clock = args[0], inheritedHolds(), clock.New()
			r.noteGiven = verb.Flags().Changed("note")
			if verb.Flags().Changed("once") && (r.once <= 0 || r.once > wire.MaxWindow) {
				return failf(exitUsage, "--once is %v: give a window above 0 and up to a year", r.once)
			}
			return r.finish(r.run(verb.Context(), args[1:]))
		},
	}
	r.addFlags(verb.Flags())
	r.client.addFlags(verb.Flags())
	return verb
}

func (r *runner) run(ctx context.Context, argv []string) error {
	if supervise.ErrUnsupported != nil {
		return fmt.Errorf("%w; use the Go library here", supervise.ErrUnsupported)
	}
	if err := r.check(); err != nil {
		return err
	}
	r.try = r.try || r.once > 0
	path, err := exec.LookPath(argv[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // A "." in PATH is honoured, as in a shell.
		return cannotStart(err)
	}
	if r.guardian, err = supervise.AsGuardian(); err != nil {
		return withCode(exitUsage, err)
	} else if r.guardian == nil {
		return r.runGuardian()
	}
	return r.runCommand(ctx, path, argv)
}

// runGuardian starts the guardian and waits for it. The process that the user started does nothing else.
func (r *runner) runGuardian() error {
	r.signals = supervise.CatchSignals()
	outcome, err := r.signals.RunGuardian()
	switch {
	case err != nil:
		return withCode(exitCannotRun, err)
	case outcome.Abandoned:
		return failf(cmp.Or(outcome.Code, exitFailure), "the process that guards the command has died, so the command was killed")
	}
	return exitWith(outcome.Code)
}

// runCommand takes the lock and runs the command. It runs in the guardian.
func (r *runner) runCommand(ctx context.Context, path string, argv []string) error {
	r.client.name = driver.ProcessName(r.guardian.Parent)
	if !r.noteGiven { // The default note leaves out the arguments, which may be secret.
		r.note = fmt.Sprintf("%s %.256s", r.client.name, filepath.Base(argv[0]))
	}
	g, err := r.acquire(ctx)
	if err != nil {
		r.release(nil)
		return err
	}
	command, err := r.signals.Start(path, argv, r.enclosingHolds.environment(r.name, g.hold.Fence()))
	if err != nil {
		r.release(g.hold)
		return cannotStart(err)
	}
	outcome, err := g.watch(command, r.signals.C)
	r.release(g.hold)
	if outcome.Cut {
		printError("killed a process that the command left reading a pipe, so output may be missing; have the command wait for it")
	}
	if err != nil {
		return err
	}
	return exitWith(outcome.Code)
}

// release unlocks the hold, or withdraws the request that is waiting, and closes the guest.
func (r *runner) release(hold *mutex.Hold) {
	if r.guest != nil {
		_ = hold.Unlock() // If the hold was lost, the guard has already reported that.
		_ = r.guest.Close()
	}
}

// withoutLockName returns the text of one of the library's errors, without the prefix that names the lock.
func (r *runner) withoutLockName(err error) string {
	return strings.TrimPrefix(err.Error(), fmt.Sprintf("peerlock: lock %q: ", r.name))
}

// finish ends this process with SIGINT if the user pressed Ctrl-C. Otherwise it returns err.
func (r *runner) finish(err error) error {
	if r.signals == nil {
		return err
	}
	if exit, ok := errors.AsType[*exitError](err); ok && exit.err != nil {
		printError("%s", exit)
		err = &exitError{code: exit.code}
	}
	r.signals.Finish()
	return err
}

func printError(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "peerlock:", printable(strings.TrimPrefix(fmt.Sprintf(format, args...), "peerlock: ")))
}

func cannotStart(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return withCode(exitNotFound, err)
	}
	return withCode(exitCannotRun, err)
}
