//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

// The targets for guests.
const (
	guestBytes = 200 << 10
	visitTime  = 20 * time.Millisecond
	guestRatio = 2 // To the best rival, in cold-parallel.
)

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}

// guestRace is the race with three more processes as the members, and their guests as the clients.
func (b *bench) guestRace(ctx context.Context) error {
	race := *b
	race.guests, race.chart, race.workloads = true, "", slices.Clone(b.workloads)
	for i := range race.workloads {
		w := &race.workloads[i]
		if w.targets = nil; w.Name == coldParallel.Name {
			w.targets = targets(guestRatio, guestRatio)
		}
	}
	return race.race(ctx)
}

// startHosts starts the members of a cluster whose clients are guests.
func (c *cluster) startHosts() error {
	err := c.start(0, founders)
	c.hosts, c.clients, c.setup.Guest = c.clients, make([]*client, len(c.clients)), true
	return err
}

// startGuest starts a guest in this process, and locks a name.
func (c *cluster) startGuest(name string) (*mutex.Node, *mutex.Hold, error) {
	guest, err := mutex.Start(mutex.Config{Guest: true, Join: c.setup.Addrs, Secret: c.setup.Secret})
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(c.ctx, callTimeout)
	defer cancel()
	hold, err := guest.Lock(ctx, name)
	if err != nil {
		_ = guest.Close()
	}
	return guest, hold, err
}

// guestLifetime times the whole life of a guest that locks once.
func (b *bench) guestLifetime(ctx context.Context) error {
	t := table{{"algorithm", "visits", "p50", "p99", "target for p50"}}
	for _, sys := range b.algorithms() {
		var times []time.Duration
		err := withCluster(ctx, sys, shape{size: founders, hosting: true}, func(c *cluster) error {
			if _, err := c.form(); err != nil {
				return err
			}
			for end := time.Now().Add(b.duration); len(times) == 0 || time.Now().Before(end); {
				began := time.Now()
				guest, hold, err := c.startGuest(c.newName())
				if err == nil {
					err = errors.Join(hold.Unlock(), guest.Close())
				}
				if err != nil {
					return err
				}
				times = append(times, time.Since(began))
			}
			return nil
		})
		if err != nil {
			return err
		}
		slices.Sort(times)
		t.row(sys.title, strconv.Itoa(len(times)), seconds(percentile(times, 50)), seconds(percentile(times, 99)),
			seconds(visitTime.Seconds())+", "+verdict(percentile(times, 50) < visitTime.Seconds()))
	}
	t.print(b.out, "Start, Lock, Unlock and Close of a new guest, with a secret:")
	return nil
}

// manyGuests has many guests hold a name each. They are all in this process, and each has a connection of its own.
func (b *bench) manyGuests(ctx context.Context) error {
	t := table{{"algorithm", "guests", "holds lost", "memory a guest", "target", "idle CPU", "a guest", "sent", "a guest"}}
	for _, sys := range b.algorithms() {
		for _, size := range []int{b.crowdSize / 10, b.crowdSize} {
			fmt.Fprintf(b.log, "crowd: %d guests, %s\n", size, sys.title)
			err := withCluster(ctx, sys, shape{size: founders, tapped: true, hosting: true}, func(c *cluster) error {
				cells, err := b.measureGuests(c, size)
				t.row(append([]string{sys.title, number(float64(size))}, cells...)...)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	t.print(b.out, fmt.Sprintf("Guests that hold a name each for %v. Figures are those of the three members together, less what they\n"+
		"need with no guests. Memory is heap and stacks in use.", b.crowdTime))
	return nil
}

func (b *bench) measureGuests(c *cluster, size int) ([]string, error) {
	if _, err := c.form(); err != nil {
		return nil, err
	}
	alone, err := c.rest(b.crowdTime / 10)
	if err != nil {
		return nil, err
	}
	prefix, guests, holds := c.newName(), make([]*mutex.Node, size), make([]*mutex.Hold, size)
	defer func() {
		_, _ = each(size, func(i int) (Nothing, error) {
			if holds[i] == nil {
				return Nothing{}, nil
			}
			return Nothing{}, errors.Join(holds[i].Unlock(), guests[i].Close())
		})
	}()
	const atOnce = 16
	if _, err := each(atOnce, func(first int) (_ Nothing, err error) {
		for i := first; i < size && err == nil; i += atOnce {
			guests[i], holds[i], err = c.startGuest(prefix + strconv.Itoa(i))
		}
		return Nothing{}, err
	}); err != nil {
		return nil, err
	}
	crowded, err := c.rest(b.crowdTime)
	lost := 0
	for _, hold := range holds {
		if hold.Err() != nil {
			lost++
		}
	}
	n, cores, sent := float64(size), crowded.cores-alone.cores, crowded.sent-alone.sent
	memory := (crowded.memory - alone.memory) / n
	return []string{
		strconv.Itoa(lost), number(memory/1024) + " KiB", "none lost, 200 KiB, " + verdict(lost == 0 && memory < guestBytes),
		percent(cores), percent(cores / n), number(sent/1000) + " kB/s", number(sent/n) + " B/s",
	}, err
}

// An idleUsage is what all the nodes of a cluster use while idle.
type idleUsage struct{ cores, sent, memory float64 }

func (c *cluster) rest(d time.Duration) (idleUsage, error) {
	cores, sent, err := c.idle(d)
	if err != nil {
		return idleUsage{}, err
	}
	sizes, err := broadcast[uint64](c, "Footprint", Nothing{})
	u := idleUsage{cores: cores * float64(c.size), sent: sent * float64(c.size)}
	for _, size := range sizes {
		u.memory += float64(size)
	}
	return u, err
}

// Footprint reports the bytes of heap and stacks that are in use.
func (w *Worker) Footprint(_ Nothing, bytes *uint64) error {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	*bytes = memory.HeapInuse + memory.StackInuse
	return nil
}
