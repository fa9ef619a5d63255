//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

func parseSizes(list string) (sizes []int, err error) {
	for word := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil || size < 3 || size > 64 {
			return nil, errors.New("give numbers from 3 to 64")
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}

func (b *bench) scale(ctx context.Context) error {
	t := table{{"algorithm", "nodes", "time to form", "idle CPU", "idle traffic",
		"new name: wait", "messages", "CPU", "all contend: hand-offs/s", "messages", "take-over"}}
	var failures error // If one size fails, the others are still reported.
	for _, sys := range b.algorithms() {
		for _, size := range b.sizes {
			fmt.Fprintf(b.log, "scale: %d nodes, %s\n", size, sys.title)
			err := withCluster(ctx, sys, shape{size: size, tapped: true}, func(c *cluster) error {
				cells, err := b.measureSize(c, size)
				if err == nil {
					t.row(append([]string{sys.title, strconv.Itoa(size)}, cells...)...)
				}
				return err
			})
			if ctx.Err() != nil {
				return err
			}
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("%d nodes: %w", size, err))
			}
		}
	}
	t.print(b.out, "One run each. Idle figures are per node; the others are the whole cluster's, per grant or hand-off.")
	return failures
}

func (b *bench) measureSize(c *cluster, size int) ([]string, error) {
	formed, err := c.form()
	if err != nil {
		return nil, err
	}
	alone, err := c.run(Job{Workload: cold, Duration: b.duration}, Options{})
	if err != nil {
		return nil, err
	}
	everyone := contended
	everyone.Goroutines = slices.Repeat([]int{1}, size)
	crowd, err := c.run(Job{Workload: everyone, Duration: b.duration}, Options{})
	if err != nil {
		return nil, err
	}
	cores, bytes, err := c.idle(2 * b.duration)
	if err != nil {
		return nil, err
	}
	tookOver, err := c.takeOver(c.killHolder)
	grants := float64(alone.Grants + alone.Uncounted)
	return []string{
		seconds(formed.Seconds()), percent(cores), number(bytes/1000) + " kB/s",
		seconds(percentile(alone.Waits, 50)), number(float64(alone.Messages) / grants), seconds(alone.CPU.Seconds() / grants),
		number(float64(crowd.Handoffs) / b.duration.Seconds()), number(float64(crowd.Sent) / float64(max(1, crowd.Handoffs))),
		seconds(tookOver.Seconds()),
	}, err
}

// idle leaves the cluster alone, and returns the cores that a node used and the bytes that it sent per second.
func (c *cluster) idle(d time.Duration) (cores, bytes float64, err error) {
	spent, err := c.spend(func() error {
		select {
		case <-time.After(d):
		case <-c.ctx.Done():
		}
		return c.ctx.Err()
	})
	nodeSeconds := d.Seconds() * float64(len(c.running()))
	return spent.CPU.Seconds() / nodeSeconds, float64(spent.Bytes) / nodeSeconds, err
}
