// Package tracer writes a node's Trace.
package tracer

import (
	"fmt"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/trace"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/shell/ratelog"
)

// maxUnwritten is how many events may wait for a slow Config.Trace.
const maxUnwritten = 1 << 14

// A Tracer queues the lock machine's events, and writes them from a goroutine of its own. The lock machine must not
// wait for I/O.
type Tracer struct {
	mu      sync.Mutex
	events  []timedEvent
	skipped int
	closed  bool
	wake    background.Signal
	closing chan struct{}
	written <-chan struct{} // written is closed after the last write.
}

type timedEvent struct {
	locks.Event
	wall time.Time
}

// Start begins to write the events of the named node to w.
func Start(w io.Writer, node string, log *ratelog.Log) *Tracer {
	t := &Tracer{wake: background.NewSignal(), closing: make(chan struct{})}
	t.written = background.Go(func() {
		for last := false; !last; {
			select {
			case <-t.wake:
			case <-t.closing:
				last = true
			}
			if lines := t.take(node); len(lines) > 0 {
				if err := trace.Write(w, lines); err != nil {
					log.Write(zap.WarnLevel, "cannot write the trace", zap.Error(err))
				}
			}
		}
	})
	return t
}

// Close waits for the last events of a node that has stopped. If the writer hangs, they are dropped.
func (t *Tracer) Close() {
	close(t.closing)
	background.Await(t.written, background.CloseTimeout)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events, t.skipped, t.closed = nil, 0, true
}

// Record queues an event without blocking. If the queue is full, the event is dropped and the trace shows a gap.
func (t *Tracer) Record(e locks.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	if len(t.events) == maxUnwritten {
		t.skipped++
		return
	}
	t.events = append(t.events, timedEvent{e, time.Now()})
	t.wake.Notify()
}

func (t *Tracer) take(node string) []trace.Line {
	t.mu.Lock()
	events, skipped := t.events, t.skipped
	t.events, t.skipped = nil, 0
	t.mu.Unlock()

	lines := make([]trace.Line, len(events))
	for i := range events {
		lines[i] = events[i].line(node)
	}
	if skipped > 0 {
		lines = append(lines, trace.Line{Time: lines[len(lines)-1].Time, Node: node, Event: trace.Gap, Skipped: skipped})
	}
	return lines
}

var (
	traceEvents = [...]trace.Event{
		locks.Installed: trace.View, locks.Sent: trace.Send, locks.Received: trace.Receive,
		locks.Granted: trace.Grant, locks.Unlocked: trace.Unlock, locks.HoldEnded: trace.Lose,
	}
	traceModes = map[algo.Mode]string{algo.Shared: "shared", algo.Exclusive: "exclusive"}
)

func (e *timedEvent) line(node string) trace.Line {
	name, role, number := locks.ParseKey(e.Name)
	line := trace.Line{
		Time: e.wall.UTC(), Node: node, Event: traceEvents[e.Kind],
		Cluster: fmt.Sprintf("%016x", e.View.Cluster), Epoch: e.View.Epoch, Lamport: e.Lamport,
		Name: name, Mode: traceModes[e.Mode], Fence: e.Fence,
	}
	switch role {
	case locks.Turnstile:
		line.Part = "turnstile"
	case locks.Slot:
		line.Part = fmt.Sprintf("slot %d", number)
	}
	switch e.Kind {
	case locks.Installed:
		line.Members, line.Algorithm = e.View.Names(), e.View.Algorithm.String()
	case locks.Sent, locks.Received:
		line.Peer, line.Message, line.Sent = e.View.Members[e.Peer].Name, e.Message.Kind.String(), e.Message.Time
		line.Mode = traceModes[e.Message.Mode]
	}
	return line
}
