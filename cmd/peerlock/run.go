package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/peerlock/peerlock/internal/command/supervise"
)

// A runner is one use of the verb run.
type runner struct {
	client   client
	try      bool
	shared   bool
	limit    uint32
	timeout  time.Duration
	busyCode uint8

	name    string
	nest    nest
	signals *supervise.Signals
	session *session
}

func runVerb() *cobra.Command {
	var r runner
	verb := &cobra.Command{
		Use:   "run [flags] NAME -- COMMAND [ARG...]",
		Short: "Run a command while holding a lock",
		Long: `Run waits for the lock NAME, runs COMMAND in a process group of its own, and
unlocks once it is dead with all that it started: what it leaves running is killed.
COMMAND finds its fence in PEERLOCK_FENCE. Signals are passed on to it, and its
exit status is passed back.

If the lock is about to be lost, they all get SIGTERM and then SIGKILL, in time
to be dead before the next holder starts, and run exits with 76. That cannot work
if run itself is stopped or killed: have your storage check the fence.`,
		Example: `  peerlock run backup -- ./backup.sh
  peerlock run --try --busy-exit 0 nightly -- make report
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
			r.name, r.nest = args[0], inheritedNest()
			return r.finish(r.run(verb.Context(), args[1:]))
		},
	}
	flags := verb.Flags()
	flags.BoolVar(&r.try, "try", false, "do not wait if the lock is taken")
	flags.DurationVar(&r.timeout, "timeout", 0, "wait no longer than this for the lock")
	flags.Uint8Var(&r.busyCode, "busy-exit", exitBusy, "the exit `code` if the lock is taken")
	flags.BoolVar(&r.shared, "shared", false, "share the lock with other readers")
	flags.Uint32Var(&r.limit, "limit", 0, "take one of `N` places at the semaphore NAME")
	r.client.addFlags(flags)
	return verb
}

func (r *runner) run(ctx context.Context, argv []string) error {
	switch {
	case supervise.ErrUnsupported != nil:
		return fmt.Errorf("%w; use the Go library here", supervise.ErrUnsupported)
	case r.timeout < 0:
		return failf(exitUsage, "--timeout must not be negative")
	case r.try && r.shared, r.try && r.limit > 0, r.shared && r.limit > 0:
		return failf(exitUsage, "give only one of --try, --shared and --limit; --timeout goes with any")
	}
	path, err := exec.LookPath(argv[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // Whoever has "." in PATH means it, as in a shell.
		return cannotStart(err)
	}
	if err := r.acquire(ctx); err != nil {
		return err
	}
	command, err := r.signals.Start(path, argv, r.nest.environment(r.name, r.session.fence))
	if err != nil {
		r.hangUp()
		return cannotStart(err)
	}
	outcome, err := r.guard(command)
	r.hangUp()
	if outcome.Cut {
		say("killed a process that the command left reading a pipe, so output may be missing; have the command wait for it")
	}
	if err != nil {
		return err
	}
	return exitWith(outcome.Code)
}

// guard returns once the command and all that it started are dead. Until then it renews the lock
// and watches the deadline, and does nothing that could block: even writing to stderr can.
func (r *runner) guard(command *supervise.Command) (supervise.Outcome, error) {
	s := r.session
	for alarm := time.NewTimer(0); ; {
		select {
		case n := <-s.news:
			s.hear(n)
		case <-s.pace.C:
			s.renew()
		case signal := <-r.signals.C:
			command.Forward(signal)
		case outcome := <-command.Dead:
			return outcome, r.loss(outcome)
		case <-alarm.C:
		}

		switch now := s.clock.Now(); {
		case s.certain():
			alarm.Reset(s.deadline.term() - now)
		case now < s.deadline.kill():
			command.Terminate()
			alarm.Reset(s.deadline.kill() - now)
		default:
			command.Kill()
		}
	}
}

// loss returns an error if the lock did not last for as long as the command needed it.
func (r *runner) loss(outcome supervise.Outcome) error {
	s := r.session
	if late := s.clock.Now() - s.deadline.safe; late > 0 && !s.certain() {
		return failf(exitLost, "lock %s was lost, and the command may have outlived it by up to %s: %s", shown(r.name), brief(late), reason(s.ended))
	}
	if outcome.Stopped {
		return failf(exitLost, "lock %s was lost, so the command was stopped: %s", shown(r.name), reason(s.ended))
	}
	return nil
}

// finish dies of Ctrl-C, if there was one, and otherwise returns err.
func (r *runner) finish(err error) error {
	if r.signals == nil {
		return err
	}
	if exit, ok := errors.AsType[*exitError](err); ok && exit.err != nil {
		say("%s", exit)
		err = &exitError{code: exit.code}
	}
	r.signals.Finish()
	return err
}

func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "peerlock:", printable(strings.TrimPrefix(fmt.Sprintf(format, args...), "peerlock: ")))
}

func cannotStart(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return withCode(exitNotFound, err)
	}
	return withCode(exitCannotRun, err)
}
