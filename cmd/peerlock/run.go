package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/admin"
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
	signals <-chan os.Signal
	session *session
}

func runVerb() *cobra.Command {
	var r runner
	verb := &cobra.Command{
		Use:   "run [flags] NAME -- COMMAND [ARG...]",
		Short: "Run a command while holding a lock",
		Long: `Run waits for the lock NAME, runs COMMAND in a process group of its own, and
unlocks once that group is dead. COMMAND finds its fence in PEERLOCK_FENCE.
Signals are passed on to it, and its exit status is passed back.

If the lock is about to be lost, the group gets SIGTERM and then SIGKILL, in time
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
			r.name = args[0]
			return r.run(verb.Context(), args[1:])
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
	case errNoGroups != nil:
		return errNoGroups
	case r.timeout < 0:
		return failf(exitUsage, "--timeout must not be negative")
	case r.try && r.shared, r.try && r.limit > 0, r.shared && r.limit > 0:
		return failf(exitUsage, "give only one of --try, --shared and --limit; --timeout goes with any")
	}
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return cannotStart(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wait := ctx
	if r.timeout > 0 {
		wait, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	if err := r.client.dial(wait); err != nil {
		return err
	}
	defer r.client.close()

	r.signals = catchSignals()
	r.session = openSession(ctx, r.client, &admin.Acquire{Name: []byte(r.name), Try: r.try, Shared: r.shared, Limit: r.limit})
	defer r.session.release()
	if err := r.await(wait.Done()); err != nil {
		return err
	}
	command, err := startGroup(path, argv, r.environment())
	if err != nil {
		return cannotStart(err)
	}
	return r.supervise(command)
}

// await returns nil once the lock is held for long enough to start the command.
func (r *runner) await(timeout <-chan struct{}) error {
	s := r.session
	for unanswered := time.Duration(0); s.ended == nil; {
		if s.fence != 0 && s.clock.Now() < s.deadline.term() {
			return nil
		}
		select {
		case n := <-s.news:
			s.hear(n)
			unanswered = 0
		case <-s.pace.C:
			// Counting ticks, not time, keeps a pause of this process from being blamed on the node.
			if unanswered += waitingPace; unanswered > answerTimeout && s.clock.Now()-s.heard > answerTimeout {
				return r.client.explain(context.DeadlineExceeded)
			}
			s.renew()
		case <-timeout:
			return r.timedOut()
		case signal := <-r.signals:
			if endsWait(signal) {
				return exitWith(exitSignal + int(signal.(syscall.Signal)))
			}
		}
	}
	switch {
	case status.Code(s.ended) == codes.AlreadyExists:
		return r.busy("is taken")
	case s.fence != 0:
		return failf(exitUnavailable, "lock %s was lost before the command started: %s", shown(r.name), reason(s.ended))
	}
	return r.client.explain(s.ended)
}

func (r *runner) timedOut() error {
	if why := r.session.why; why != "" {
		return failf(exitUnavailable, "no lock after %s, because the node cannot grant: %s", r.timeout, why)
	}
	if r.session.heard == 0 {
		return failf(exitUnavailable, "no answer from %s after %s", r.client.addr, r.timeout)
	}
	return r.busy(fmt.Sprint("is still taken after ", r.timeout))
}

func (r *runner) busy(state string) error {
	if r.busyCode == 0 {
		return &exitError{}
	}
	return failf(int(r.busyCode), "lock %s %s; 'peerlock who' says by whom", shown(r.name), state)
}

func (r *runner) environment() []string {
	const fence, lock = "PEERLOCK_FENCE=", "PEERLOCK_LOCK="
	env := []string{fmt.Sprint(fence, r.session.fence), lock + r.name}
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, fence) && !strings.HasPrefix(entry, lock) {
			env = append(env, entry)
		}
	}
	return env
}

// supervise returns once the command's whole group is dead. Until then it renews the lock and
// watches the deadline, and does nothing that could block: even writing to stderr can.
func (r *runner) supervise(command *group) error {
	s := r.session
	var (
		code   int
		exited bool // The command itself has ended. Others in its group may not have.
		asked  bool // The group has had its SIGTERM.
	)
	alarm := time.NewTimer(0)
	for {
		select {
		case n := <-s.news:
			s.hear(n)
		case <-s.pace.C:
			s.renew()
		case signal := <-r.signals:
			command.forward(signal)
		case code = <-command.exited:
			exited = true
		case <-alarm.C:
		}

		now, next := s.clock.Now(), s.deadline.term()
		if !s.certain() {
			next = s.deadline.kill()
			if !exited && !asked {
				asked = true
				command.terminate()
			}
		}
		// The children of a command that was asked to stop get the same time as it does.
		if exited && !asked || now >= s.deadline.kill() {
			command.kill()
		}
		if exited && command.dead() {
			break
		}
		if exited || now >= next {
			next = now + time.Millisecond
		}
		alarm.Reset(next - now)
	}

	command.returnTerminal()
	if late := s.clock.Now() - s.deadline.safe; late > 0 && !s.certain() {
		return failf(exitLost, "lock %s was lost, and the command may have outlived it by up to %s: %s", shown(r.name), brief(late), reason(s.ended))
	}
	if asked {
		return failf(exitLost, "lock %s was lost, so the command was stopped: %s", shown(r.name), reason(s.ended))
	}
	return exitWith(code)
}

// reason says why a session ended.
func reason(err error) string {
	if _, broke := status.FromError(err); broke {
		return "the connection to the node broke"
	}
	return err.Error()
}

func cannotStart(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return withCode(exitNotFound, err)
	}
	return withCode(exitCannotRun, err)
}
