//go:build unix

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// servers are the processes of one rival.
type servers struct {
	ctx     context.Context
	program string
	dir     string
	user    *syscall.Credential // Nil for our own.
	addrs   []string            // For clients.
	running []*exec.Cmd
}

// command prepares a program that is interrupted, then killed, when the context ends.
func (s *servers) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, program, args...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = time.Second
	return cmd
}

func (s *servers) logPath() string { return filepath.Join(s.dir, "servers.log") }

// start runs one server, which clients will reach at addr.
func (s *servers) start(addr string, args ...string) error {
	cmd, err := s.launch(args)
	if err == nil {
		s.addrs, s.running = append(s.addrs, addr), append(s.running, cmd)
	}
	return err
}

func (s *servers) launch(args []string) (*exec.Cmd, error) {
	log, err := os.OpenFile(s.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := s.command(s.program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	return cmd, cmd.Start()
}

// kill ends one server without warning.
func (s *servers) kill(i int) {
	_ = s.running[i].Process.Kill()
	_ = s.running[i].Wait()
}

// revive starts a server that was killed, with what it had stored.
func (s *servers) revive(i int) error {
	cmd, err := s.launch(s.running[i].Args[1:])
	if err == nil {
		s.running[i] = cmd
	}
	return err
}

// explain adds the end of the servers' log to an error.
func (s *servers) explain(err error) error {
	log, _ := os.ReadFile(s.logPath())
	if len(log) == 0 {
		return err
	}
	return fmt.Errorf("%w\nthe servers' log ends:\n%s", err, log[max(0, len(log)-2000):])
}

// wait returns once the servers, whose context has ended, are gone.
func (s *servers) wait() {
	for _, cmd := range s.running {
		_ = cmd.Wait()
	}
}

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// awaitServer calls ping until a server that is starting answers it.
func awaitServer(ping func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	for {
		err := ping(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}
