package main

import (
	"context"
	"sync"
	"time"
)

const (
	// usualLateness is how late a timer may fire on a machine that is not overloaded.
	usualLateness = 10 * time.Millisecond
	// latenessWeight is how many times longer than this process a node is taken to be held up by an overloaded machine.
	// The node needs the processor for all of its clients, and this process only for a timer.
	latenessWeight = 20
	// silenceTick is the time between two looks at the silence of a dial.
	silenceTick = 100 * time.Millisecond
)

// A silence measures how long a node has not answered, from the ticks of a timer. Late ticks show that this machine is
// overloaded, as when hundreds of commands start at once. The node may run here too, and is not blamed for that time.
type silence struct {
	total   time.Duration // total is the sum of the ticks' intervals.
	excused time.Duration // excused is the part of total that an overload explains.
}

func (s *silence) tick(interval, late time.Duration) {
	if s.total += interval; late > usualLateness {
		s.excused = min(s.excused+latenessWeight*late, s.total)
	}
}

// tooLong reports whether it is time to give up on the node.
func (s *silence) tooLong() bool {
	return s.total-s.excused >= answerTimeout || s.total >= restartTimeout
}

// A dialWatch ends the dials of a client once no node has answered for too long. It is safe for concurrent use.
type dialWatch struct {
	mu        sync.Mutex
	silence   silence
	lateTicks int
}

// watchDials returns a context that ends when the silence is too long.
func watchDials(ctx context.Context) (context.Context, *dialWatch, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := new(dialWatch)
	go func() {
		ticker := time.NewTicker(silenceTick)
		defer ticker.Stop()
		for {
			select {
			case due := <-ticker.C:
				if w.tick(time.Since(due)) {
					cancel(context.DeadlineExceeded)
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, w, func() { cancel(nil) }
}

func (w *dialWatch) tick(late time.Duration) (tooLong bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if late > usualLateness {
		w.lateTicks++
	}
	w.silence.tick(silenceTick, late)
	return w.silence.tooLong()
}

// progressed notes a sign of life in a dial. An answer of the node excuses the silence so far.
func (w *dialWatch) progressed(answered bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if answered {
		w.silence.excused = w.silence.total
	}
}

// overloads counts the signs of an overloaded machine so far.
func (w *dialWatch) overloads() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lateTicks
}
