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

// seats are the members that can be struck, in order of admission: founders enter by name.
var seats = []string{"oldest", "middle", "youngest"}

// bystanding holds the settings of the part of that name.
type bystanding struct {
	strikes  []strike
	leases   []time.Duration
	seats    []string
	deploys  []int
	parallel int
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

// A scene is one row of the table: a strike on a system, once for each seat.
type scene struct {
	system system
	strike strike
	lease  time.Duration
	size   int
	seats  []string

	mu sync.Mutex
	tallies
}

func (b *bench) scenes(field []system) (all []*scene) {
	for _, sys := range field {
		for i, lease := range b.leases {
			for _, s := range b.strikes {
				switch {
				case !s.suits(sys), i > 0 && (sys.isRival() || s.key == deploy.key): // The lease plays no part in these.
				case s.key == deploy.key:
					for _, size := range b.deploys {
						all = append(all, &scene{system: sys, strike: s, lease: lease, size: size, seats: seats[:1]})
					}
				case sys.isRival(): // No client differs from another.
					all = append(all, &scene{system: sys, strike: s, lease: lease, size: 3, seats: seats[:1]})
				default:
					all = append(all, &scene{system: sys, strike: s, lease: lease, size: 3, seats: b.seats})
				}
			}
		}
	}
	return all
}

// bystanders mostly waits for leases to run out, so it plays several scenes at once, each on a cluster
// of its own. One that fails does not cost the figures of the others.
func (b *bench) bystanders(ctx context.Context) error {
	all := b.scenes(b.installed(ctx))
	if len(all) == 0 {
		return errors.New("none of these -strikes suits any of these -systems")
	}
	var running sync.WaitGroup
	var mu sync.Mutex
	var failures error
	stages := make(chan struct{}, b.parallel)
	for _, s := range slices.SortedStableFunc(slices.Values(all), func(a, b *scene) int { return cmp.Compare(b.lease, a.lease) }) {
		for _, seat := range s.seats {
			if stages <- struct{}{}; ctx.Err() != nil {
				running.Wait()
				return context.Cause(ctx)
			}
			title := fmt.Sprintf("%s, lease %v, %d nodes, %s", s.strike.title, s.lease, s.size, seat)
			fmt.Fprintf(b.log, "bystanders: %s, %s\n", s.system.title, title)
			running.Go(func() {
				defer func() { <-stages }()
				shape := shape{size: s.size, tapped: true, lease: s.lease, dataDirs: s.strike.dataDir, failover: true}
				if err := withCluster(ctx, s.system, shape, func(c *cluster) error { return s.play(c, seat, b.duration) }); err != nil {
					mu.Lock()
					defer mu.Unlock()
					failures = errors.Join(failures, fmt.Errorf("%s: %w", title, err))
				}
			})
			time.Sleep(200 * time.Millisecond) // So that they do not all start their processes at once.
		}
	}
	running.Wait()
	printScenes(b.out, all)
	return failures
}

// play has each victim use some names, lets those age, and then strikes one victim after another.
func (s *scene) play(c *cluster, seat string, beat time.Duration) error {
	if _, err := c.form(); err != nil {
		return err
	}
	victims, span := []int{slices.Index(seats, seat)}, s.lease*3/2+15*time.Second
	if s.system.isRival() {
		span = s.lease + time.Second + 3*beat
	}
	if s.strike.key == deploy.key {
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

// watch has the victim's next two members make calls before, during and after the strike.
func (s *scene) watch(c *cluster, victim int, old [2]Series, beat time.Duration) error {
	bystander := func(i int) *client { return c.clients[(victim+1+i)%s.size] }
	if _, err := each(2, func(i int) (Nothing, error) { return call[Nothing](bystander(i), "Bystand", old[i]) }); err != nil {
		return err
	}
	if err := c.pause(beat); err != nil {
		return err
	}
	struck := time.Now()
	if err := errors.Join(s.strike.do(c, victim), c.pause(beat)); err != nil {
		return err
	}
	calls, err := each(2, func(i int) ([]*Call, error) { return call[[]*Call](bystander(i), "StandDown", Nothing{}) })
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, call := range slices.Concat(calls...) {
		s.count(call, struck, s.system.key == ringKey && call.mayNeed(victim, s.size))
	}
	return err
}
