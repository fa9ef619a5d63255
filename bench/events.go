//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

// An eventRun puts three nodes through one event after another, and records how long each took.
type eventRun struct {
	*cluster
	order []string
	times map[string]series
}

func (s *eventRun) note(event string, took time.Duration) {
	if s.times[event] == nil {
		s.order = append(s.order, event)
	}
	s.times[event] = append(s.times[event], took.Seconds())
}

func (b *bench) events(ctx context.Context) error {
	rounds := min(3, b.rounds)
	t := table{{"event"}}
	for _, sys := range b.algorithms() {
		s := &eventRun{times: make(map[string]series)}
		for round := range rounds {
			fmt.Fprintf(b.log, "events: round %d of %d, %s\n", round+1, rounds, sys.title)
			// Each fault has a cluster of its own, because a node that keeps failing is readmitted ever more slowly.
			for _, sequence := range [][]func() error{
				{s.lastStarts, s.holderKilled, s.holderCloses},
				{s.allStart, s.holderFrozen, s.restart(2, "two restart")},
				{s.allStart, s.holderCutOff, s.restart(3, "all three restart")},
			} {
				if err := withCluster(ctx, sys, shape{size: 3, tapped: true}, s.tell(sequence)); err != nil {
					return err
				}
			}
		}
		t.put("event", sys.title)
		for _, event := range s.order {
			t.put(event, s.times[event].spread(seconds))
		}
	}
	t.print(b.out, fmt.Sprintf("Three nodes with the default lease. Medians of %d, with the range.", rounds))
	return nil
}

func (s *eventRun) tell(sequence []func() error) func(*cluster) error {
	return func(c *cluster) error {
		s.cluster = c
		for _, event := range sequence {
			if err := event(); err != nil {
				return fmt.Errorf("after %d events: %w", len(s.order), err)
			}
		}
		return nil
	}
}

// noteSettled notes the time from since until every node is in the view and has locked a name.
func (s *eventRun) noteSettled(event string, since time.Time) error {
	took, err := s.settle(since)
	s.note(event, took)
	return err
}

func (s *eventRun) allStart() error {
	_, err := s.form()
	return err
}

func (s *eventRun) lastStarts() error {
	if err := s.start(0, 2); err != nil {
		return err
	}
	time.Sleep(500 * time.Millisecond) // For the two to find the third absent.
	began := time.Now()
	if err := s.start(2, 3); err != nil {
		return err
	}
	return s.noteSettled("the last of three starts: all can lock", began)
}

func (s *eventRun) holderKilled() error {
	took, err := s.takeOver(s.killHolder)
	if err != nil {
		return err
	}
	s.note("the holder is killed: another holds", took)
	began := time.Now()
	if err := s.start(0, 1); err != nil {
		return err
	}
	return s.noteSettled("it restarts: it locks again", began)
}

func (s *eventRun) holderFrozen() error {
	holder := s.clients[0].cmd.Process
	took, err := s.takeOver(func() (time.Time, error) { return time.Now(), holder.Signal(syscall.SIGSTOP) })
	if err != nil {
		return err
	}
	s.note("the holder is frozen: another holds", took)
	began := time.Now()
	if err := errors.Join(holder.Signal(syscall.SIGCONT), s.holderKnows()); err != nil {
		return err
	}
	return s.noteSettled("it thaws: it locks again", began)
}

func (s *eventRun) holderCutOff() error {
	took, err := s.takeOver(func() (time.Time, error) { return time.Now(), tell(s.clients[0], "Cut", true) })
	if err != nil {
		return err
	}
	s.note("the holder is cut off: another holds", took)
	if err := s.holderKnows(); err != nil {
		return err
	}
	began := time.Now()
	if err := tell(s.clients[0], "Cut", false); err != nil {
		return err
	}
	return s.noteSettled("the cut heals: it locks again", began)
}

// holderKnows checks that the first holder no longer believes in its hold.
func (s *eventRun) holderKnows() error {
	lost, err := call[bool](s.clients[0], "Lost", Nothing{})
	if err == nil && !lost {
		return errors.New("exclusion failed: the first holder's Err is still nil")
	}
	return err
}

func (s *eventRun) holderCloses() error {
	holder, closed := s.clients[0], make(chan error, 1)
	took, err := s.takeOver(func() (time.Time, error) {
		go func() { closed <- tell(holder, "Close", Nothing{}) }()
		time.Sleep(100 * time.Millisecond) // For Close to be waiting.
		return call[time.Time](holder, "Release", Nothing{})
	})
	if err != nil {
		return err
	}
	s.note("the holder calls Close, then Unlock: another holds", took)
	return <-closed
}

// restart kills n nodes and starts them again with no memory.
func (s *eventRun) restart(n int, event string) func() error {
	return func() error {
		claim := Claim{Name: s.newName()}
		before, err := call[Grant](s.clients[0], "Hold", claim)
		if err != nil {
			return err
		}
		began := time.Now()
		for i := range n {
			s.kill(i)
		}
		if err := s.start(0, n); err != nil {
			return err
		}
		after, err := call[Grant](s.clients[1], "Hold", claim)
		if err != nil {
			return err
		}
		if after.Fence <= before.Fence {
			return fmt.Errorf("fencing failed: %d came after %d", after.Fence, before.Fence)
		}
		s.note(event+" with no memory: a grant, with a higher fence", after.At.Sub(began))
		return nil
	}
}
