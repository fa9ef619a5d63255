package lab

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/modelcheck"
)

// These are the limits of one step.
const (
	maxSends     = 256
	maxBytes     = 1 << 30
	pollInterval = 50 * time.Millisecond
)

// stepTimeout is how long a step may take. It is counted in ticks of pollInterval, so that a pause of the whole program
// does not count.
var stepTimeout = 5 * time.Second

// A process is a Node with its message type erased.
type process interface {
	Request()
	Release()
	receive(from int, m *message)
}

type typed[M any] struct{ Node[M] }

func (t typed[M]) receive(from int, m *message) { t.Receive(from, clone(*m.value.(*M))) }

// effects collects what a node does in one step.
type effects struct {
	detail  detail
	waits   bool
	entered bool
	sent    []*message
}

// An input is one call to a node.
type input struct {
	action  action
	from    int
	message *message
}

type action uint8

const (
	boot action = iota
	request
	deliver
	release
	lose
	crash
)

// An instance is a running node.
type instance struct {
	algorithm Algorithm
	self, n   int
	process
	effects
}

// call runs the student's code, so it must be called inside guard.
func (i *instance) call(in input) {
	i.entered, i.sent = false, nil
	switch in.action {
	case boot:
		i.process = i.algorithm.start(i.self, i.n, &i.effects)
	case request:
		i.waits = true
		i.Request()
	case deliver:
		i.receive(in.from, in.message)
	case release:
		i.Release()
	}
}

// A fault is the error of a step that panicked, hung or misused the lab.
type fault struct{ error }

func (f fault) Unwrap() error { return f.error }

var errStuck = errors.New("stuck")

func misuse(format string, args ...any) fault { return fault{fmt.Errorf(format, args...)} }

// guard runs a node's code, and turns a panic or an endless step into a fault. After a fault f may still be running, so
// the caller must not touch anything that f uses.
func guard(node int, f func()) error {
	done := make(chan error, 1)
	go func() {
		err := fmt.Errorf("misuse: node %d ends its goroutine, as t.Fatal does: panic instead", node)
		defer func() {
			if r := recover(); r != nil {
				err = explain(node, r)
			}
			done <- err
		}()
		f()
		err = nil
	}()
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var before uint64
	for polls := range stepTimeout / pollInterval {
		select {
		case err := <-done:
			if err != nil {
				return fault{err}
			}
			return nil
		case <-ticker.C:
		}
		if now := heapBytes(); polls == 0 {
			before = now
		} else if now > before+maxBytes { // Only ending the program can stop a goroutine.
			panic(fmt.Sprintf("lab: a step of node %d has taken 1 GiB and not returned: look for a loop that does not end", node))
		}
	}
	return misuse("%w: a step of node %d has not returned in %v, and is left running: "+
		"look for a loop that does not end. To wait for a message, return", errStuck, node, stepTimeout)
}

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// explain describes a panic. It must be called during the recovery, because it reads the stack.
func explain(node int, r any) error {
	err, _ := r.(error)
	if _, ok := errors.AsType[modelcheck.Unreadable](err); ok {
		return fmt.Errorf("misuse: node %d: %w: keep it out of nodes and messages, or tag its field `state:\"-\"`", node, err)
	}
	if _, ok := errors.AsType[fault](err); ok {
		return fmt.Errorf("misuse: node %d%s: %w", node, culprit(), err)
	}
	return fmt.Errorf("panic: node %d%s: %v", node, culprit(), r)
}

// culprit returns the innermost position on the stack that is outside the runtime and this package.
func culprit() string {
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	own, more := frames.Next()
	ours := strings.TrimSuffix(own.Function, "culprit")
	for more {
		var f runtime.Frame
		f, more = frames.Next()
		if name := strings.TrimPrefix(f.Function, "internal/"); !strings.HasPrefix(name, "runtime") && !strings.HasPrefix(name, ours) {
			return fmt.Sprintf(" at %s:%d", filepath.Base(f.File), f.Line)
		}
	}
	return ""
}
