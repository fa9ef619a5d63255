// Peerlock runs a node, takes locks for shell scripts, and inspects a running cluster.
//
// Run "peerlock help" for the verbs, or read docs/command.md.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/peerlock/peerlock/internal/settings"
)

// These are the exit codes. Those from 64 up follow sysexits.h and the shell, so that they seldom clash with the codes
// of a command under run.
const (
	exitFailure     = 1
	exitUsage       = 64
	exitUnavailable = 69
	exitBusy        = 75
	exitLost        = 76
	exitCannotRun   = 126
	exitNotFound    = 127
	exitSignal      = 128
)

const envHelp = `Flags can be set in the environment too: --secret-file is PEERLOCK_SECRET_FILE.
The secret comes from that file or from PEERLOCK_SECRET, never from an argument.`

const overview = `peerlock is a distributed lock with no coordinator.

` + envHelp + `

Exit codes:
    0  success
    1  failure; agent: the node cannot start; status: it cannot grant, or fails --can-lose
   64  bad flags or arguments
   69  a node could not be reached, or could not grant
   75  run: the lock was taken
   76  run: the lock was lost, and the command was stopped
  126  run: the command could not be started (127: not found)
Otherwise run exits as its command did, with 128+N for signal N.`

func main() {
	root := newRoot()
	verb, err := root.ExecuteC()
	if err == nil {
		return
	}
	// Each verb gives its errors an exit code. So an error that has none comes from parsing the command line.
	exit := &exitError{exitUsage, fmt.Errorf("%w; see '%s --help'", err, verb.CommandPath())}
	errors.As(err, &exit)
	if exit.err != nil {
		fmt.Fprintln(os.Stderr, "peerlock:", printable(strings.TrimPrefix(exit.Error(), "peerlock: ")))
	}
	os.Exit(exit.code)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:  "peerlock",
		Long: overview,
		Example: `  peerlock demo
  peerlock agent --bind 127.0.0.1:7946 --expect 1 &
  peerlock run backup -- ./backup.sh`,
		SilenceErrors:      true,
		SilenceUsage:       true,
		DisableSuggestions: true,
		PersistentPreRunE:  func(verb *cobra.Command, _ []string) error { return readEnvironment(verb) },
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	root.SetUsageTemplate(root.UsageTemplate() + "{{if .HasParent}}\n" + envHelp + "\n{{end}}")
	cobra.EnableCommandSorting = false
	cobra.MousetrapHelpText = ""
	root.AddCommand(agentVerb(), runVerb(), gatewayVerb(), statusVerb(), locksVerb(), whoVerb(), historyVerb(), dashboardVerb(),
		evictVerb(), recoverVerb(), keygenVerb(), demoVerb(), diagramVerb())
	for _, verb := range root.Commands() {
		verb.Flags().SortFlags = false
		verb.Flags().VisitAll(settings.Normalize)
		act := verb.RunE
		verb.RunE = func(verb *cobra.Command, args []string) error { return withCode(exitFailure, act(verb, args)) }
	}
	return root
}

// An exitError ends the program with an exit code. If err is not nil, the program prints it first.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprint("exit status ", e.code)
	}
	return e.err.Error()
}

// withCode gives err an exit code, unless err is nil or already has one.
func withCode(code int, err error) error {
	if _, has := errors.AsType[*exitError](err); has || err == nil {
		return err
	}
	return &exitError{code, err}
}

func failf(code int, format string, args ...any) error {
	return &exitError{code, fmt.Errorf(format, args...)}
}

// exitWith ends the program with a code and no message.
func exitWith(code int) error {
	if code == 0 {
		return nil
	}
	return &exitError{code: code}
}

// exactlyOneArg accepts exactly one argument. Otherwise its error says what the argument should be.
func exactlyOneArg(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return fmt.Errorf("give exactly one %s", what)
		}
		return nil
	}
}
