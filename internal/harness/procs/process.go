//go:build linux || darwin

package procs

import (
	"net/rpc"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
)

// A Process is a running [Worker]. Every fence that it returns is also in the cluster's history.
type Process struct {
	Addr string // Addr is empty for a guest.
	Code Code

	t      *testing.T
	name   string
	cmd    *exec.Cmd
	client *rpc.Client
}

// Lock calls [Worker.Lock], which must succeed.
func (p *Process) Lock(name string) int64 { p.t.Helper(); return Call[int64](p, "Lock", name) }

// LockBriefly calls [Worker.LockBriefly], which must succeed.
func (p *Process) LockBriefly(name string) int64 {
	p.t.Helper()
	return Call[int64](p, "LockBriefly", name)
}

// Held calls [Worker.Held], which must succeed.
func (p *Process) Held(name string) int64 { p.t.Helper(); return Call[int64](p, "Held", name) }

// Unlock calls [Worker.Unlock], which must succeed.
func (p *Process) Unlock(name string) { p.t.Helper(); Call[None](p, "Unlock", name) }

// Status calls [Worker.Status], which the release's worker lacks.
func (p *Process) Status() mutex.Status { p.t.Helper(); return Call[mutex.Status](p, "Status", None{}) }

// Refuses calls a method of Worker on a name, and requires it to fail with the given error.
func Refuses[R any](p *Process, method, name string, want error) {
	p.t.Helper()
	_, err := Begin[R](p, method, name).Result()
	require.ErrorContains(p.t, err, want.Error(), "%s(%s) on %s", method, name, p.name)
}

// A Pending is a call that has been sent to a worker, and may not have returned.
type Pending[R any] struct {
	p    *Process
	call *rpc.Call
}

// Begin calls a method of Worker, and does not wait.
func Begin[R, A any](p *Process, method string, argument A) Pending[R] {
	return Pending[R]{p, p.client.Go("Worker."+method, argument, new(R), nil)}
}

// Result waits for the call. An error keeps only its text, so errors.Is does not work on it.
func (c Pending[R]) Result() (R, error) {
	c.p.t.Helper()
	select {
	case <-c.call.Done:
	case <-time.After(2 * Timeout):
		_ = c.p.cmd.Process.Signal(syscall.SIGQUIT) // The worker then writes its stacks to the log.
		<-c.call.Done
		c.p.t.Fatalf("%s hung in %s", c.p.name, c.call.ServiceMethod)
	}
	return *c.call.Reply.(*R), c.call.Error
}

// Wait is Result for a call that must succeed.
func (c Pending[R]) Wait() R {
	c.p.t.Helper()
	result, err := c.Result()
	require.NoError(c.p.t, err, "%s(%v) on %s", c.call.ServiceMethod, c.call.Args, c.p.name)
	return result
}

// Call makes a call that must succeed, and waits for it.
func Call[R, A any](p *Process, method string, argument A) R {
	p.t.Helper()
	return Begin[R](p, method, argument).Wait()
}

// OnAll makes the same call on every process at once, and waits for them all.
func OnAll[R, A any](c *Cluster, method string, argument A) (results []R) {
	c.t.Helper()
	var calls []Pending[R]
	for _, name := range c.Names() {
		calls = append(calls, Begin[R](c.Running[name], method, argument))
	}
	for _, call := range calls {
		results = append(results, call.Wait())
	}
	return results
}
