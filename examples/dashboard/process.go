package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// A process is a copy of this program that runs one node.
type process struct {
	spec   nodeSpec
	cmd    *exec.Cmd // cmd is nil while the node is not running.
	orders io.Writer // The copy exits when this pipe closes, so none outlives the example.
}

func (p *process) is(name string) bool { return strings.EqualFold(p.spec.Name, name) }

func (p *process) start() error {
	if p.cmd != nil {
		return fmt.Errorf("%s is running already", p.spec.Name)
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	spec, err := json.Marshal(p.spec)
	if err != nil {
		return err
	}
	cmd := exec.Command(program)
	cmd.Env, cmd.Stderr = append(os.Environ(), nodeVariable+"="+string(spec)), os.Stderr
	if p.orders, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err = cmd.Start(); err == nil {
		p.cmd = cmd
	}
	return err
}

func (p *process) kill() error {
	return p.ifRunning(func() error {
		err := p.cmd.Process.Kill()
		_ = p.cmd.Wait() // It reports the kill.
		p.cmd = nil
		return err
	})
}

func (p *process) pause() error {
	return p.ifRunning(func() error { return setFrozen(p.cmd.Process, true) })
}

func (p *process) resume() error {
	return p.ifRunning(func() error { return setFrozen(p.cmd.Process, false) })
}

func (p *process) send(o order) error {
	return p.ifRunning(func() error { return json.NewEncoder(p.orders).Encode(o) })
}

// block replaces the addresses that the node cannot reach.
func (p *process) block(addrs []string) {
	p.spec.Blocked = addrs
	_ = p.send(order{Blocked: addrs, Reblock: true}) // A node that is not running learns them when it starts.
}

func (p *process) ifRunning(f func() error) error {
	if p.cmd == nil {
		return fmt.Errorf("%s is not running: start it first", p.spec.Name)
	}
	return f()
}
