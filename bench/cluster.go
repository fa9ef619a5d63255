//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A cluster is a system's servers, if it has any, and its client processes.
type cluster struct {
	ctx       context.Context
	contender contender
	size      int
	setup     Setup
	servers   *servers
	clients   []*client // An element of clients is nil if that client has not started.
	hosts     []*client // hosts holds the members, if the clients are guests.
	witness   *witness
	serial    int // Makes names unique.
}

// A shape describes a cluster's clients.
type shape struct {
	size, spare int // The spare ones may join later.
	tapped      bool
	lease       time.Duration // Zero means the default.
	dataDirs    bool
	hosting     bool // The nodes allow guests.
	failover    bool // The clients of a rival may turn to any of its servers.
}

// withCluster starts a system's servers, calls f, and then removes every process and file. The function f must start
// the clients.
func withCluster(ctx context.Context, sys contender, shape shape, f func(*cluster) error) error {
	parent := "/dev/shm" // So that no rival waits for a disk.
	if _, err := os.Stat(parent); err != nil {
		parent = os.TempDir()
	}
	dir, err := os.MkdirTemp(parent, "peerlock-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	inner, cancel := context.WithCancel(ctx)
	c := &cluster{
		ctx:       inner,
		contender: sys,
		size:      shape.size,
		setup:     Setup{System: sys.key, Witness: filepath.Join(dir, "witness"), Secret: rand.Text(), Tapped: shape.tapped},
		servers:   &servers{ctx: inner, dir: dir},
		clients:   make([]*client, shape.size+shape.spare),
	}
	c.setup.Observed = sys.observed
	c.setup.Lease, c.setup.Failover, c.setup.Hosting = shape.lease, shape.failover, shape.hosting
	if shape.dataDirs {
		c.setup.DataDirs = dir
	}
	defer func() {
		cancel()
		c.clients = append(c.clients, c.hosts...)
		for i := range c.clients {
			c.kill(i)
		}
		c.servers.wait()
	}()
	if err = c.prepare(); err == nil {
		err = f(c)
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("%s: %w", sys.title, c.servers.explain(err))
	}
	return nil
}

func (c *cluster) prepare() (err error) {
	if c.witness, err = openWitness(c.setup.Witness); err != nil {
		return err
	}
	if !c.contender.isRival() {
		c.setup.Addrs, err = freeAddrs(len(c.clients))
		return err
	}
	if c.servers.program, err = c.contender.find(); err != nil {
		return err
	}
	err = c.contender.serve(c.servers)
	c.setup.Addrs = c.servers.addrs
	return err
}

// start starts the clients from first up to but not including end, all at once.
func (c *cluster) start(first, end int) error {
	_, err := each(end-first, func(i int) (_ Nothing, err error) {
		setup := c.setup
		setup.Process = first + i
		if c.clients[setup.Process], err = spawn(c.ctx); err != nil {
			return Nothing{}, err
		}
		return call[Nothing](c.clients[setup.Process], "Connect", setup)
	})
	return err
}

func (c *cluster) kill(i int) {
	if c.clients[i] != nil {
		c.clients[i].kill()
		c.clients[i] = nil
	}
}

func (c *cluster) running() []*client {
	return slices.DeleteFunc(slices.Clone(c.clients), func(c *client) bool { return c == nil })
}

// broadcast calls a method of every running client at once.
func broadcast[Reply, Args any](c *cluster, method string, args Args) ([]Reply, error) {
	running := c.running()
	return each(len(running), func(i int) (Reply, error) { return call[Reply](running[i], method, args) })
}

// settle waits until the running nodes share one view and each has locked a name. It returns the time from since until
// then.
func (c *cluster) settle(since time.Time) (time.Duration, error) {
	times, err := broadcast[time.Time](c, "Settle", len(c.running()))
	return slices.MaxFunc(times, time.Time.Compare).Sub(since), err
}

// form starts all clients but the spare ones, and returns how long it took until all could lock.
func (c *cluster) form() (time.Duration, error) {
	began := time.Now()
	if err := c.start(0, c.size); err != nil || c.contender.isRival() {
		return time.Since(began), err
	}
	return c.settle(began)
}

func (c *cluster) newName() string {
	c.serial++
	return fmt.Sprintf("bench/%d-", c.serial)
}

// spend returns what all the clients spent while f ran.
func (c *cluster) spend(f func() error) (spent Usage, err error) {
	before, err := broadcast[Usage](c, "Usage", Nothing{})
	if err != nil {
		return spent, err
	}
	if err := f(); err != nil {
		return spent, err
	}
	after, err := broadcast[Usage](c, "Usage", Nothing{})
	for i := range after {
		spent.CPU += after[i].CPU - before[i].CPU
		spent.Allocations += after[i].Allocations - before[i].Allocations
		spent.Messages += after[i].Messages - before[i].Messages
		spent.Bytes += after[i].Bytes - before[i].Bytes
	}
	return spent, err
}

// A result is one run of a workload.
type result struct {
	Tally // Its Waits are sorted.
	Usage
	job       Job
	processes []Tally
}

// run does one job, after a warm-up if it is timed, and checks exclusion.
func (c *cluster) run(job Job, options Options) (result, error) {
	running := c.running()
	_, err := each(len(running), func(i int) (Nothing, error) {
		return call[Nothing](running[i], "Prepare", LockerSet{job.Workload.goroutines(i), options})
	})
	if err != nil {
		return result{}, err
	}
	if job.Grants == 0 {
		if _, err := c.runOnce(Job{Workload: job.Workload, Duration: job.Duration / 10}); err != nil {
			return result{}, err
		}
	}
	r, err := c.runOnce(job)
	if err != nil {
		return r, err
	}
	return r, c.probe(r.job.Prefix + "0")
}

func (c *cluster) runOnce(job Job) (r result, err error) {
	r.Usage, err = c.spend(func() (err error) {
		job.Prefix, job.Start = c.newName(), time.Now().Add(20*time.Millisecond)
		r.processes, err = broadcast[Tally](c, "Run", job)
		return err
	})
	if err != nil {
		return r, err
	}
	r.job = job
	for _, tally := range r.processes {
		r.add(tally)
	}
	slices.Sort(r.Waits)
	if counted, granted := c.witness.reset(), r.Grants+r.Uncounted; job.Workload.Names > 0 && counted != granted {
		return r, fmt.Errorf("exclusion failed: %d grants added up to %d", granted, counted)
	}
	return r, nil
}

// probe checks that a name which one process holds is refused to another. The shared-memory check cannot show that in a
// workload where no two callers use the same name.
func (c *cluster) probe(name string) error {
	if _, err := call[Grant](c.clients[0], "Hold", Claim{Name: name}); err != nil {
		return err
	}
	second, err := call[Grant](c.clients[1], "Hold", Claim{Name: name, Within: 20 * time.Millisecond})
	if err != nil {
		return err
	}
	if !second.At.IsZero() {
		return errors.New("exclusion failed: two processes hold " + name)
	}
	_, err = call[time.Time](c.clients[0], "Release", Nothing{})
	return err
}

// takeOver has client 1 wait for a name that client 0 holds, and then injects a fault. It returns the time from the
// moment that inject returns until client 1 holds the name.
func (c *cluster) takeOver(inject func() (time.Time, error)) (time.Duration, error) {
	claim := Claim{Name: c.newName(), Options: Options{Retry: time.Millisecond, Expiry: lease}}
	first, err := call[Grant](c.clients[0], "Hold", claim)
	if err != nil {
		return 0, err
	}
	var second Grant
	waiter, waited := c.clients[1], make(chan error, 1)
	go func() {
		var err error
		second, err = call[Grant](waiter, "Hold", claim)
		waited <- err
	}()
	time.Sleep(100 * time.Millisecond) // For the claim to reach its queue.
	struck, err := inject()
	if err != nil {
		return 0, err
	}
	if err := <-waited; err != nil {
		return 0, err
	}
	if second.At.Before(struck) {
		return 0, errors.New("exclusion failed: the waiter did not wait")
	}
	if first.Fence != 0 && second.Fence <= first.Fence {
		return 0, fmt.Errorf("fencing failed: %d came after %d", second.Fence, first.Fence)
	}
	_, err = call[time.Time](waiter, "Release", Nothing{})
	return second.At.Sub(struck), err
}

// killHolder is a fault for takeOver.
func (c *cluster) killHolder() (time.Time, error) {
	at := time.Now()
	c.kill(0)
	return at, nil
}
