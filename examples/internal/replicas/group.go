// Package replicas lets an example run copies of itself as separate processes, and receive reports from them.
// It stands in for whatever starts the replicas of a real service, and plays no part in locking.
package replicas

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"
)

const (
	nameVariable = "CREW_NAME"
	seedVariable = "CREW_SEED"

	timeout = time.Minute // No example takes this long unless it is stuck.
)

// A Group is a set of running copies of this program, which send reports of type R.
// They all write to one pipe, so reports arrive in the order in which they were made.
type Group[R any] struct {
	copies         map[string]*replica
	reader, writer *os.File
	decoder        *json.Decoder
	running        sync.WaitGroup
}

type replica struct {
	process *os.Process
	input   io.Writer // Writing a byte ends the copy's wait in Meet. Closing ends the copy, so none is orphaned.
	killed  atomic.Bool
}

// A message is one line in the pipe. It has From and exactly one other field set.
type message[R any] struct {
	From    string
	Addr    string
	Report  *R
	Meets   bool
	Ended   bool
	Failure string
}

// Start runs one copy for each name, with this program's arguments. Each must call Announce.
func Start[R any](names ...string) (*Group[R], error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &Group[R]{copies: map[string]*replica{}, reader: reader, writer: writer, decoder: json.NewDecoder(reader)}
	var first message[R]
	for i, name := range names {
		err := c.start(name, first.Addr)
		if err == nil && i == 0 {
			first, err = c.next()
		}
		if err != nil {
			c.Stop()
			return nil, err
		}
	}
	return c, nil
}

func (c *Group[R]) start(name, seed string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(program, os.Args[1:]...)
	cmd.Env = append(os.Environ(), nameVariable+"="+name, seedVariable+"="+seed)
	cmd.Stdout, cmd.Stderr = c.writer, os.Stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	r := &replica{process: cmd.Process, input: input}
	c.copies[name] = r
	c.running.Go(func() {
		stuck := time.AfterFunc(timeout, func() { _ = cmd.Process.Kill() })
		last := message[R]{From: name}
		switch err := cmd.Wait(); {
		case !stuck.Stop():
			last.Failure = fmt.Sprint("still not done after ", timeout)
		case err != nil && !r.killed.Load():
			last.Failure = err.Error()
		default:
			last.Ended = true
		}
		last.send(c.writer)
	})
	return nil
}

// send writes the message. It ignores errors, which occur only when the parent has stopped reading.
func (n message[R]) send(pipe io.Writer) { _ = json.NewEncoder(pipe).Encode(n) }

func (c *Group[R]) next() (message[R], error) {
	var n message[R]
	err := c.decoder.Decode(&n)
	if n.Failure != "" {
		err = fmt.Errorf("%s: %s", n.From, n.Failure)
	}
	return n, err
}

// Follow calls handle with each report, until every copy has ended or one has failed.
func (c *Group[R]) Follow(handle func(from string, report R) error) error {
	for ended, meeting := 0, 0; ended < len(c.copies); {
		n, err := c.next()
		switch {
		case n.Report != nil:
			err = handle(n.From, *n.Report)
		case n.Ended:
			ended++
		case n.Meets:
			if meeting++; meeting%len(c.copies) == 0 {
				for _, r := range c.copies {
					_, _ = r.input.Write([]byte{0}) // If the copy has died, a message will say so.
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Process returns the process of a copy.
func (c *Group[R]) Process(name string) *os.Process { return c.copies[name].process }

// Kill ends a copy with no chance to clean up.
func (c *Group[R]) Kill(name string) error {
	c.copies[name].killed.Store(true)
	return c.copies[name].process.Kill()
}

// Stop kills the copies that still run, and waits for them.
func (c *Group[R]) Stop() {
	for name := range c.copies {
		_ = c.Kill(name) // It may have ended already.
	}
	c.reader.Close()
	c.running.Wait()
	c.writer.Close()
}
