//go:build unix

package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// A trial measures one thing on a fresh cluster of three, and puts its figures in the table.
type trial func(c *cluster, t *table) error

func (b *bench) limits(ctx context.Context) error {
	t := table{{"measure"}}
	for _, sys := range b.algorithms() {
		fmt.Fprintf(b.log, "limits: %s\n", sys.title)
		t.put("measure", sys.title)
		for _, trial := range []trial{
			b.idleCost, b.cachedCost, b.crowd, b.greed,
			manyNames(b.names / 10), manyNames(b.names), manyHolds(b.names / 10), manyHolds(b.names),
		} {
			err := withCluster(ctx, sys, shape{size: 3, spare: 1}, func(c *cluster) error {
				if _, err := c.form(); err != nil {
					return err
				}
				return trial(c, &t)
			})
			if err != nil {
				return err
			}
		}
	}
	t.print(b.out, "Three nodes, one run each. A heap is the largest of the three, after a collection.")
	return nil
}

func (b *bench) idleCost(c *cluster, t *table) error {
	time.Sleep(b.duration) // Let the gossip about the start end.
	cores, _, err := c.idle(5 * b.duration)
	t.put("an idle node: share of a core", percent(cores))
	return err
}

func (b *bench) cachedCost(c *cluster, t *table) error {
	if _, err := call[time.Duration](c.clients[0], "Cached", 1); err != nil {
		return err
	}
	time.Sleep(50 * time.Millisecond) // Let the messages from the first grant arrive.
	times := 3 * b.names
	var took time.Duration
	spent, err := c.spend(func() (err error) {
		took, err = call[time.Duration](c.clients[0], "Cached", times)
		return err
	})
	t.put("a cached name: Lock and Unlock", seconds(took.Seconds()/float64(times)))
	t.put("a cached name: allocations", fmt.Sprintf("%.2f", float64(spent.Allocations)/float64(times)))
	t.put("a cached name: messages in "+number(float64(times))+" grants", fmt.Sprint(spent.Messages))
	return err
}

func (b *bench) crowd(c *cluster, t *table) error {
	r, err := c.run(Job{Workload: workload{Goroutines: []int{50, 50, 50}, Names: 1}, Duration: b.duration}, Options{})
	t.put("3 x 50 goroutines, one counter: exact additions per second", number(float64(r.Grants)/b.duration.Seconds()))
	return err
}

func (b *bench) greed(c *cluster, t *table) error {
	r, err := c.run(Job{Workload: workload{Goroutines: []int{100, 1}, Names: 1}, Duration: b.duration}, Options{})
	if err != nil {
		return err
	}
	caller := r.processes[1]
	slices.Sort(caller.Waits)
	const label = "one caller against 100 greedy goroutines: "
	t.put(label+"its share of the grants", percent(float64(caller.Grants)/float64(max(1, r.Grants))))
	t.put(label+"p99 and longest wait", seconds(percentile(caller.Waits, 99))+", "+seconds(percentile(caller.Waits, 100)))
	return nil
}

// manyNames has one node lock and unlock so many distinct names.
func manyNames(count int) trial {
	const goroutines = 50
	return func(c *cluster, t *table) error {
		r, err := c.run(Job{Workload: workload{Goroutines: []int{goroutines}, Sample: 1000}, Grants: count / goroutines}, Options{})
		if err != nil {
			return err
		}
		took := time.Since(r.job.Start)
		heaps, err := broadcast[uint64](c, "Heap", Nothing{})
		t.put(number(float64(count))+" distinct names: time, heap", seconds(took.Seconds())+", "+mebibytes(slices.Max(heaps)))
		return err
	}
}

// manyHolds has one node hold so many names while a fourth node joins and leaves. The view change is
// timed from the call of Close until each of the three has locked a new name in the next view.
func manyHolds(count int) trial {
	return func(c *cluster, t *table) error {
		began := time.Now()
		if err := tell(c.clients[0], "HoldMany", count); err != nil {
			return err
		}
		took := time.Since(began)
		heaps, err := broadcast[uint64](c, "Heap", Nothing{})
		if err != nil {
			return err
		}
		label := number(float64(count)) + " names held: "
		t.put(label+"time to lock, heap", seconds(took.Seconds())+", "+mebibytes(slices.Max(heaps)))

		if err := c.start(3, 4); err != nil {
			return err
		}
		if _, err := c.settle(began); err != nil {
			return err
		}
		time.Sleep(200 * time.Millisecond) // Views have a minimum interval, which must not be measured.
		began = time.Now()
		if err := tell(c.clients[3], "Close", Nothing{}); err != nil {
			return err
		}
		c.kill(3)
		if took, err = c.settle(began); err != nil {
			return err
		}
		t.put(label+"a view change that loses none", seconds(took.Seconds()))
		if err := tell(c.clients[1], "TryMany", count); err != nil {
			return err
		}
		return tell(c.clients[0], "CheckMany", Nothing{})
	}
}
