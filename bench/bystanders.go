//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// positions names the members that can be the victim of a fault, in order of admission. Founders are admitted in order
// of name.
var positions = []string{"oldest", "middle", "youngest"}

// bystanderSettings holds the settings of the "bystanders" part of the benchmark.
type bystanderSettings struct {
	faults    []fault
	leases    []time.Duration
	positions []string
	deploys   []int
	parallel  int
}

func parseLeases(list string) (leases []time.Duration, err error) {
	for word := range strings.SplitSeq(strings.ToLower(list), ",") {
		d, err := time.ParseDuration(strings.TrimSpace(word))
		if err != nil || d < 200*time.Millisecond || d > 30*time.Second {
			return nil, errors.New("give times from 200ms to 30s")
		}
		leases = append(leases, d)
	}
	return leases, nil
}

// A scenario is one row of the table: one fault on one system, once for each position of the victim.
type scenario struct {
	contender contender
	fault     fault
	lease     time.Duration
	size      int
	positions []string

	mu sync.Mutex
	tallies
}

func (b *bench) scenarios(field []contender) (all []*scenario) {
	for _, sys := range field {
		for i, lease := range b.leases {
			for _, s := range b.faults {
				switch {
				case !s.suits(sys), i > 0 && (sys.isRival() || s.key == deploy.key): // The lease does not affect these.
				case s.key == deploy.key:
					for _, size := range b.deploys {
						all = append(all, &scenario{contender: sys, fault: s, lease: lease, size: size, positions: positions[:1]})
					}
				case sys.isRival(): // All clients of a rival are alike.
					all = append(all, &scenario{contender: sys, fault: s, lease: lease, size: 3, positions: positions[:1]})
				default:
					all = append(all, &scenario{contender: sys, fault: s, lease: lease, size: 3, positions: b.positions})
				}
			}
		}
	}
	return all
}

// bystanders measures how faults delay the nodes that they do not affect. It mostly waits for leases to run out, so it
// runs several scenarios at once, each on its own cluster. If one fails, the others are still reported.
func (b *bench) bystanders(ctx context.Context) error {
	all := b.scenarios(b.installed(ctx))
	if len(all) == 0 {
		return errors.New("none of these -strikes suits any of these -systems")
	}
	var running sync.WaitGroup
	var mu sync.Mutex
	var failures error
	stages := make(chan struct{}, b.parallel)
	for _, s := range slices.SortedStableFunc(slices.Values(all), func(a, b *scenario) int { return cmp.Compare(b.lease, a.lease) }) {
		for _, position := range s.positions {
			if stages <- struct{}{}; ctx.Err() != nil {
				running.Wait()
				return context.Cause(ctx)
			}
			title := fmt.Sprintf("%s, lease %v, %d nodes, %s", s.fault.title, s.lease, s.size, position)
			fmt.Fprintf(b.log, "bystanders: %s, %s\n", s.contender.title, title)
			running.Go(func() {
				defer func() { <-stages }()
				shape := shape{size: s.size, tapped: true, lease: s.lease, dataDirs: s.fault.dataDir, failover: true}
				if err := withCluster(ctx, s.contender, shape, func(c *cluster) error { return s.play(c, position, b.duration) }); err != nil {
					mu.Lock()
					defer mu.Unlock()
					failures = errors.Join(failures, fmt.Errorf("%s: %w", title, err))
				}
			})
			time.Sleep(200 * time.Millisecond) // So that they do not all start their processes at once.
		}
	}
	running.Wait()
	printScenarios(b.out, all)
	return failures
}

// play has each victim use some names, waits for those to become idle, and then injects the fault into one victim after
// another.
func (s *scenario) play(c *cluster, position string, beat time.Duration) error {
	if _, err := c.form(); err != nil {
		return err
	}
	victims, span := []int{slices.Index(positions, position)}, s.lease*3/2+15*time.Second
	if s.contender.isRival() {
		span = s.lease + time.Second + 3*beat
	}
	if s.fault.key == deploy.key {
		victims, span = nil, 4*time.Second+3*beat
		for i := range s.size {
			victims = append(victims, i)
		}
	}
	old := make([][2]Series, s.size) // For each victim's two bystanders.
	for _, victim := range victims {
		for i := range old[victim] {
			old[victim][i] = Series{c.newName(), int(span.Seconds() * callRate / 2)}
			if err := tell(c.clients[victim], "Use", old[victim][i]); err != nil {
				return err
			}
		}
	}
	if err := c.pause(2 * beat); err != nil {
		return err
	}
	for _, victim := range victims {
		if err := s.watch(c, victim, old[victim], beat); err != nil {
			return err
		}
	}
	return nil
}

// watch has the two members after the victim make calls before, during and after the fault.
func (s *scenario) watch(c *cluster, victim int, old [2]Series, beat time.Duration) error {
	bystander := func(i int) *client { return c.clients[(victim+1+i)%s.size] }
	if _, err := each(2, func(i int) (Nothing, error) { return call[Nothing](bystander(i), "Bystand", old[i]) }); err != nil {
		return err
	}
	if err := c.pause(beat); err != nil {
		return err
	}
	struck := time.Now()
	if err := errors.Join(s.fault.do(c, victim), c.pause(beat)); err != nil {
		return err
	}
	calls, err := each(2, func(i int) ([]*Call, error) { return call[[]*Call](bystander(i), "StandDown", Nothing{}) })
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, call := range slices.Concat(calls...) {
		s.count(call, struck, s.contender.key == ringKey && call.mayNeed(victim, s.size))
	}
	return err
}
