//go:build unix

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"sync"
	"time"
)

// callTimeout bounds every call to a worker, so that a stuck lock fails the run.
const callTimeout = 3 * time.Minute

// A client is the driver's end of a Worker process.
type client struct {
	cmd *exec.Cmd
	rpc *rpc.Client
}

// pipes joins a process's standard input and output into one connection.
type pipes struct {
	io.Reader
	io.WriteCloser
}

// spawn starts this program again as a Worker.
func spawn(ctx context.Context) (*client, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), workerVariable+"=1")
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &client{cmd, rpc.NewClient(pipes{out, in})}, nil
}

// kill ends the process without warning. It may be called twice.
func (c *client) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}

// call runs a method of the client's Worker.
func call[Reply, Args any](c *client, method string, args Args) (Reply, error) {
	var reply, none Reply
	select {
	case done := <-c.rpc.Go("Worker."+method, args, &reply, nil).Done:
		if done.Error != nil {
			return none, fmt.Errorf("%s: %w", method, done.Error)
		}
		return reply, nil
	case <-time.After(callTimeout):
		return none, fmt.Errorf("%s: no answer in %v", method, callTimeout)
	}
}

// tell is call for a method that returns only an error.
func tell[Args any](c *client, method string, args Args) error {
	_, err := call[Nothing](c, method, args)
	return err
}

// each runs f for 0 to n-1, all at once, and returns the first error.
func each[T any](n int, f func(i int) (T, error)) ([]T, error) {
	results, errs := make([]T, n), make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { results[i], errs[i] = f(i) })
	}
	wg.Wait()
	return results, cmp.Or(errs...)
}

// given holds the addresses that freeAddrs has returned. They are not reused, because their owners may restart.
var given sync.Map

// freeAddrs returns n loopback addresses that were free a moment ago, and that it has not returned before.
func freeAddrs(n int) ([]string, error) {
	var addrs []string
	for len(addrs) < n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		if _, taken := given.LoadOrStore(listener.Addr().String(), true); !taken {
			addrs = append(addrs, listener.Addr().String())
		}
	}
	return addrs, nil
}
