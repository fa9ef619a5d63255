//go:build unix

package main

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

const (
	callRate   = 100 // callRate is the calls per second on each of two bystanders.
	minLockers = 8   // minLockers is how many of a rival's lockers connect in each process before the first call.
	maxLockers = 64  // maxLockers is limited because each locker may cost the server a connection.
)

// A kind is one way to call. Rival systems support only the first.
type kind int

const (
	kindLock kind = iota
	kindRead
	kindTry
	kindOnce
	kindAll
	kindSemaphore
	kinds

	kindLook // Leader or Inspect, of which there are a few beside the others.
)

// A Series is a sequence of numbered names. A name's number decides the kind of call.
type Series struct {
	Prefix string
	Count  int
}

// A Call is one call by a bystander, which is a node that no fault affects, and its outcome.
type Call struct {
	Kind   kind
	Name   string
	Due    time.Time
	Wait   time.Duration // Wait counts from Due, so it includes any time by which the process fell behind.
	Failed bool
}

func (c Call) names() []string {
	if c.Kind == kindAll {
		return []string{c.Name, c.Name + "+"}
	}
	return []string{c.Name}
}

// A caller makes calls side by side, each of which unlocks at once.
type caller struct {
	*Worker
	inside  chan struct{} // For a rival: has an entry for each call that has a locker.
	idle    chan locker
	stop    chan struct{}
	running sync.WaitGroup
	calls   []*Call
}

func (w *Worker) newCaller() *caller {
	return &caller{Worker: w, inside: make(chan struct{}, maxLockers), idle: make(chan locker, maxLockers), stop: make(chan struct{})}
}

func (c *caller) plan(s Series, i int) Call {
	call := Call{Name: s.Prefix + strconv.Itoa(i)}
	if _, ok := c.conn.(*node); ok {
		call.Kind = kind(i) % kinds
	}
	return call
}

// do makes a call, and returns the time at which it was granted or failed. Its timeout is longer than a lease.
func (c *caller) do(call Call) (time.Time, error) {
	ctx, cancel := context.WithTimeout(context.Background(), c.setup.lease()+6*time.Second)
	defer cancel()
	if n, ok := c.conn.(*node); ok {
		return n.do(ctx, call)
	}
	select {
	case c.inside <- struct{}{}:
		defer func() { <-c.inside }()
	case <-ctx.Done():
		return time.Now(), ctx.Err()
	}
	l, err := c.locker(ctx)
	if err != nil {
		return time.Now(), err
	}
	_, err = l.lock(ctx, call.Name)
	at := time.Now()
	if err == nil {
		err = l.unlock(ctx)
	}
	if err == nil {
		c.idle <- l
	} else {
		go l.close() // It may wait for a server that is gone.
	}
	return at, err
}

func (c *caller) locker(ctx context.Context) (locker, error) {
	select {
	case l := <-c.idle:
		return l, nil
	default:
		return c.conn.locker(ctx, Options{})
	}
}

func (n *node) do(ctx context.Context, call Call) (time.Time, error) {
	var hold *mutex.Hold
	var err error
	switch call.Kind {
	case kindRead:
		hold, err = n.RLock(ctx, call.Name)
	case kindTry:
		hold, err = n.TryLock(ctx, call.Name)
	case kindOnce:
		hold, err = n.Once(ctx, call.Name, time.Millisecond)
	case kindAll:
		hold, err = n.LockAll(ctx, call.names()...)
	case kindSemaphore:
		hold, err = n.Acquire(ctx, call.Name, 3)
	case kindLook:
		_, err = n.Leader(ctx, call.Name)
		_, inspectErr := n.Inspect(ctx, call.Name)
		return time.Now(), errors.Join(err, inspectErr)
	default:
		hold, err = n.Lock(ctx, call.Name)
	}
	at := time.Now()
	if err != nil {
		return at, err
	}
	return at, hold.Unlock()
}

// Use makes one call for each name of a series.
func (w *Worker) Use(s Series, _ *Nothing) error {
	const goroutines = 8
	c := w.newCaller()
	_, err := each(goroutines, func(first int) (_ Nothing, err error) {
		for i := first; i < s.Count && err == nil; i += goroutines {
			_, err = c.do(c.plan(s, i))
		}
		return Nothing{}, err
	})
	return err
}

// Bystand starts calls at a steady rate until StandDown, however long they take. The calls alternate between the next
// name of old and a new name.
func (w *Worker) Bystand(old Series, _ *Nothing) error {
	c, fresh := w.newCaller(), Series{Prefix: old.Prefix + "new/"}
	_, looks := w.conn.(*node)
	lockers, err := each(minLockers, func(int) (locker, error) { return c.locker(context.Background()) })
	if err != nil {
		return err
	}
	for _, l := range lockers {
		c.idle <- l
	}
	w.caller = c
	c.running.Go(func() {
		for i, due := 0, time.Now(); ; i, due = i+1, due.Add(time.Second/callRate) {
			select {
			case <-c.stop:
				return
			case <-time.After(time.Until(due)):
			}
			call := c.plan(fresh, i/2)
			if i%2 == 1 {
				call = c.plan(old, i/2%old.Count)
			}
			c.start(call, due)
			if looks && i%(callRate/4) == 0 {
				c.start(Call{Kind: kindLook, Name: call.Name}, due)
			}
		}
	})
	return nil
}

func (c *caller) start(call Call, due time.Time) {
	call.Due, c.calls = due, append(c.calls, &call)
	c.running.Go(func() {
		at, err := c.do(call)
		call.Wait, call.Failed = at.Sub(due), err != nil
	})
}

// StandDown starts no more calls, and returns them all once they have ended.
func (w *Worker) StandDown(_ Nothing, calls *[]*Call) error {
	close(w.caller.stop)
	w.caller.running.Wait()
	*calls = w.caller.calls
	return nil
}
