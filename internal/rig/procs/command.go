//go:build linux || darwin

package procs

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Command is a run of the peerlock command. It is killed when the test ends.
type Command struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.Closer
	output *bufio.Reader
	stderr strings.Builder
}

// Command starts a verb. Its environment has only PATH and env.
func (c Code) Command(t *testing.T, env []string, args ...string) *Command {
	cmd := exec.CommandContext(t.Context(), c.command(t), args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0 halt_on_error=1"}, env...)
	cmd.SysProcAttr, cmd.WaitDelay = tethered(), Patience
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	command := &Command{t: t, cmd: cmd, input: input, output: bufio.NewReader(output)}
	cmd.Stderr = &command.stderr
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return command
}

// Ask starts a verb that talks to the named node.
func (c *Cluster) Ask(code Code, name string, args ...string) *Command {
	c.note("the command of %v asks %s: %q", code, name, args)
	return code.Command(c.t, []string{"PEERLOCK_ADDR=" + c.Running[name].Addr, "PEERLOCK_SECRET=" + c.Template.Secret}, args...)
}

func (c *Command) killIfStuck() *time.Timer {
	return time.AfterFunc(Patience, func() { _ = c.cmd.Process.Kill() })
}

// Line waits for a line on standard output.
func (c *Command) Line() string {
	c.t.Helper()
	defer c.killIfStuck().Stop()
	line, err := c.output.ReadString('\n')
	if err != nil {
		err = c.cmd.Wait()
		c.t.Fatalf("%v printed no line: %v: %s", c.cmd, err, &c.stderr)
	}
	return strings.TrimSpace(line)
}

// EndInput closes standard input.
func (c *Command) EndInput() *Command {
	require.NoError(c.t, c.input.Close())
	return c
}

// Exits waits for the command to end with the given code, and returns the rest of its standard output.
func (c *Command) Exits(code int) string {
	c.t.Helper()
	defer c.killIfStuck().Stop()
	output, err := io.ReadAll(c.output)
	require.NoError(c.t, err)
	err = c.cmd.Wait()
	require.Equal(c.t, code, c.cmd.ProcessState.ExitCode(), "%v: %v: %s%s", c.cmd, err, output, &c.stderr)
	return string(output)
}

// Fails is Exits, but returns standard error.
func (c *Command) Fails(code int) string {
	c.t.Helper()
	c.Exits(code)
	return c.stderr.String()
}
