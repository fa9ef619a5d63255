//go:build linux || darwin

package procs

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Command is a run of the peerlock command. It is killed when the test ends.
type Command struct {
	*exec.Cmd
	T        *testing.T
	Out, Err Output
	Exited   chan struct{}
}

// Output is what a command has written so far.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Prepare returns a command that has yet to start. It inherits only PATH from the test's environment.
func Prepare(t *testing.T, program string, args ...string) *Command {
	c := &Command{Cmd: exec.Command(program, args...), T: t, Exited: make(chan struct{})}
	c.Stdout, c.Stderr, c.WaitDelay = &c.Out, &c.Err, time.Second
	return c.With("PATH="+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0 halt_on_error=1")
}

// Command starts a subcommand of peerlock, whose input stays open.
func (c Code) Command(t *testing.T, env []string, args ...string) *Command {
	command := Prepare(t, c.command(t), args...).With(env...)
	command.SysProcAttr = dieWithParent()
	_, err := command.StdinPipe()
	require.NoError(t, err)
	return command.Begin()
}

// CommandAt starts a subcommand that talks to the named node.
func (c *Cluster) CommandAt(code Code, name string, args ...string) *Command {
	c.note("run the command of %v against %s: %q", code, name, args)
	return code.Command(c.t, []string{"PEERLOCK_ADDR=" + c.Running[name].Addr, "PEERLOCK_SECRET=" + c.Template.Secret}, args...)
}

// With adds to the environment.
func (c *Command) With(env ...string) *Command {
	c.Env = append(c.Env, env...)
	return c
}

// Begin starts the command.
func (c *Command) Begin() *Command {
	require.NoError(c.T, c.Start())
	go func() {
		_ = c.Wait()
		close(c.Exited)
	}()
	c.T.Cleanup(func() {
		_ = c.Process.Kill()
		<-c.Exited
		if c.T.Failed() {
			c.T.Logf("%q: %v\n%s%s", c.Args[1:], c.ProcessState, &c.Out, &c.Err)
		}
	})
	return c
}

// Signal sends a signal.
func (c *Command) Signal(s os.Signal) { require.NoError(c.T, c.Process.Signal(s)) }

// Line waits for the first line on standard output.
func (c *Command) Line() string {
	c.T.Helper()
	Eventually(c.T, fmt.Sprintf("%q prints a line", c.Args[1:]), func() bool { return strings.Contains(c.Out.String(), "\n") })
	line, _, _ := strings.Cut(c.Out.String(), "\n")
	return line
}

// Says waits for some text on standard error.
func (c *Command) Says(text string) {
	c.T.Helper()
	Eventually(c.T, "stderr says "+text, func() bool { return strings.Contains(c.Err.String(), text) })
}

// Exits starts the command if need be, waits for it to end with the given code, and returns all that it wrote.
func (c *Command) Exits(code int) string {
	c.T.Helper()
	if c.Process == nil {
		c.Begin()
	}
	select {
	case <-c.Exited:
	case <-time.After(Timeout):
		require.Fail(c.T, "a process did not end", "%q", c.Args[1:])
	}
	text := c.Out.String() + c.Err.String()
	require.Equal(c.T, code, c.ProcessState.ExitCode(), "%q: %s", c.Args[1:], text)
	return text
}

// Eventually waits until done reports true.
func Eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(2 * checkPeriod) {
		require.Less(t, time.Since(start), Timeout, "waiting until %s", what)
	}
}
