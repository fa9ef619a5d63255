//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

// These are the targets of the part waiters. A crowd of ten times the size may be ten times as late.
const (
	lateTarget     = 500 * time.Millisecond
	messagesTarget = 20
)

// guestWaits is how many waits for two names a guest may have at a time, less some for the holds of the measurement.
const guestWaits = 8000

// A waitKind is one way to wait for a name.
type waitKind struct {
	title string
	limit int // limit is that of a semaphore, or zero.
	wait  func(ctx context.Context, n *mutex.Node, name string) (*mutex.Hold, error)
}

func semaphoreKind(limit int) waitKind {
	return waitKind{fmt.Sprint("Acquire of ", limit), limit, func(ctx context.Context, n *mutex.Node, name string) (*mutex.Hold, error) {
		return n.Acquire(ctx, name, limit)
	}}
}

var waitKinds = []waitKind{
	{"Lock", 0, func(ctx context.Context, n *mutex.Node, name string) (*mutex.Hold, error) { return n.Lock(ctx, name) }},
	{"RLock", 0, func(ctx context.Context, n *mutex.Node, name string) (*mutex.Hold, error) { return n.RLock(ctx, name) }},
	{"LockAll", 0, func(ctx context.Context, n *mutex.Node, name string) (*mutex.Hold, error) {
		return n.LockAll(ctx, name, name+"/2")
	}},
	semaphoreKind(1), semaphoreKind(1024),
}

// A waitCluster is three members and a guest in this process, so that its CPU time covers them all.
type waitCluster struct {
	ctx     context.Context
	members []*mutex.Node
	guest   *mutex.Node
	names   int // names counts the names that have been used.
}

// waiters measures crowds of goroutines that give up a wait or watch a leader, at two sizes, and the messages of Acquire.
func (b *bench) waiters(ctx context.Context) error {
	if b.waiterCount < 1 {
		return errors.New("-waiters must be positive")
	}
	waits := table{{"algorithm", "call", "on", "waiters", "last return after the deadline", "CPU each", "holder named", "holds lost", "target"}}
	watches := table{{"algorithm", "on", "watchers", "all know the leader", "all know the next", "CPU each", "holds lost", "target"}}
	messages := table{{"algorithm", "limit", "slots held", "mean", "most", "target"}}
	for _, algorithm := range []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing} {
		fmt.Fprintf(b.log, "waiters: %v\n", algorithm)
		err := withWaitCluster(ctx, algorithm, func(c *waitCluster) error {
			return errors.Join(b.timeOutCrowds(c, algorithm, &waits), b.watchInCrowds(c, algorithm, &watches), c.countMessages(algorithm, &messages))
		})
		if err != nil {
			return err
		}
	}
	waits.print(b.out, fmt.Sprintf("Waits that reach one deadline, while another member holds. The target is no hold lost, and %v for each %d waiters.", lateTarget, b.waiterCount))
	watches.print(b.out, "Goroutines that watch one leader. The target is that no hold is lost.")
	messages.print(b.out, fmt.Sprintf("Messages of one Acquire, by the members in turn. The target is %d at a free semaphore.", messagesTarget))
	return nil
}

func withWaitCluster(ctx context.Context, algorithm mutex.Algorithm, measure func(*waitCluster) error) (err error) {
	addrs, err := freeAddrs(3)
	if err != nil {
		return err
	}
	var nodes []*mutex.Node
	defer func() {
		for i := range nodes {
			err = errors.Join(err, nodes[len(nodes)-1-i].Close())
		}
	}()
	for i := range len(addrs) + 1 {
		cfg := mutex.Config{Name: nodeName(i), Join: addrs, Secret: "the secret of the benchmark", Guest: i == len(addrs)}
		if !cfg.Guest {
			cfg.Bind, cfg.Expect, cfg.Algorithm, cfg.AllowGuests = addrs[i], len(addrs), algorithm, true
		}
		n, err := mutex.Start(cfg)
		if err != nil {
			return err
		}
		nodes = append(nodes, n)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	for _, n := range nodes {
		if err := n.Ready(ctx); err != nil {
			return err
		}
	}
	return measure(&waitCluster{ctx: ctx, members: nodes[:len(addrs)], guest: nodes[len(addrs)]})
}

func (c *waitCluster) newName() string {
	c.names++
	return fmt.Sprint("name/", c.names)
}

// A crowdSite is a node and the size of a crowd on it.
type crowdSite struct {
	role string
	node *mutex.Node
	size int
}

func (c *waitCluster) sites(size int) []crowdSite {
	return []crowdSite{{"member", c.members[0], size}, {"member", c.members[0], 10 * size}, {"guest", c.guest, size}, {"guest", c.guest, 10 * size}}
}

// guarded runs a measurement while the node has a hold of another name. It returns the CPU time, and how many holds were lost.
func (c *waitCluster) guarded(n *mutex.Node, measure func() error) (cpu time.Duration, lost uint64, err error) {
	hold, err := n.Lock(c.ctx, c.newName())
	if err != nil {
		return 0, 0, err
	}
	losses, began := n.Status().Stats.Losses, processTime()
	err = measure()
	cpu = processTime() - began
	_ = hold.Unlock() // The statistics count a loss.
	return cpu, n.Status().Stats.Losses - losses, err
}

func processTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func verdictOn(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// keepUntilClose unlocks a hold when its node begins to close, so that Close need not wait for it. It returns err.
func keepUntilClose(hold *mutex.Hold, err error) error {
	context.AfterFunc(hold.Context(), func() { _ = hold.Unlock() })
	return err
}

// fill takes every place of a new name on a member, and returns the name.
func (c *waitCluster) fill(kind waitKind) (name string, err error) {
	name = c.newName()
	if kind.limit == 0 {
		err = keepUntilClose(c.members[1].Lock(c.ctx, name))
	}
	for i := 0; i < kind.limit && err == nil; i++ {
		err = keepUntilClose(c.members[1].Acquire(c.ctx, name, kind.limit))
	}
	return name, err
}

func (b *bench) timeOutCrowds(c *waitCluster, algorithm mutex.Algorithm, t *table) error {
	for _, kind := range waitKinds {
		for _, site := range c.sites(b.waiterCount) {
			large := site.size > b.waiterCount
			if site.node == c.guest { // The two crowds are as large as the guest's limit allows.
				if site.size = min(10*b.waiterCount, guestWaits); !large {
					site.size = max(site.size/10, 1)
				}
			}
			name, err := c.fill(kind)
			if err != nil {
				return err
			}
			patience := b.duration
			if site.node != c.guest && large { // The larger crowd needs longer to queue.
				patience *= 3
			}
			var late time.Duration
			var named atomic.Int64
			cpu, lost, err := c.guarded(site.node, func() error {
				deadline := time.Now().Add(patience)
				ctx, cancel := context.WithDeadline(c.ctx, deadline)
				defer cancel()
				_, err := each(site.size, func(int) (Nothing, error) {
					_, err := kind.wait(ctx, site.node, name)
					if busy := new(mutex.BusyError); errors.As(err, &busy) && busy.Holder.Node != "" {
						named.Add(1)
					}
					if !errors.Is(err, context.DeadlineExceeded) {
						return Nothing{}, errors.Join(errors.New("a wait did not reach its deadline"), err)
					}
					return Nothing{}, nil
				})
				late = time.Since(deadline)
				return err
			})
			if err != nil {
				return err
			}
			allowed := lateTarget * time.Duration(max(site.size/b.waiterCount, 1))
			t.row(algorithm.String(), kind.title, site.role, number(float64(site.size)), seconds(late.Seconds()),
				seconds(cpu.Seconds()/float64(site.size)), percent(float64(named.Load())/float64(site.size)), fmt.Sprint(lost),
				verdictOn(late <= allowed && lost == 0))
		}
	}
	return nil
}

func (b *bench) watchInCrowds(c *waitCluster, algorithm mutex.Algorithm, t *table) error {
	for _, site := range c.sites(b.waiterCount) {
		var took [2]time.Duration
		cpu, lost, err := c.guarded(site.node, func() (err error) {
			took, err = c.watchTwoLeaders(site)
			return err
		})
		if err != nil {
			return err
		}
		t.row(algorithm.String(), site.role, number(float64(site.size)), seconds(took[0].Seconds()), seconds(took[1].Seconds()),
			seconds(cpu.Seconds()/float64(site.size)), fmt.Sprint(lost), verdictOn(lost == 0))
	}
	return nil
}

// watchTwoLeaders starts a crowd of watchers. It returns how long it takes until all know the leader, and then its successor.
func (c *waitCluster) watchTwoLeaders(site crowdSite) (took [2]time.Duration, err error) {
	name := c.newName()
	first, err := c.members[1].Lock(c.ctx, name)
	if err != nil {
		return took, err
	}
	ctx, cancel := context.WithCancel(c.ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer cancel()
	var know [2]sync.WaitGroup
	began := time.Now()
	for range site.size {
		know[0].Add(1)
		know[1].Add(1)
		watchers.Go(func() {
			seen := 0
			for claim := range site.node.WatchLeader(ctx, name) {
				if seen < len(know) && claim.Node == nodeName(1+seen) {
					know[seen].Done()
					seen++
				}
			}
			for ; seen < len(know); seen++ { // The time is up, which the caller reports.
				know[seen].Done()
			}
		})
	}
	know[0].Wait()
	took[0], began = time.Since(began), time.Now()
	_ = first.Unlock() // The name is free even if the hold was lost.
	if err := keepUntilClose(c.members[2].Lock(ctx, name)); err != nil {
		return took, err
	}
	know[1].Wait()
	took[1] = time.Since(began)
	return took, ctx.Err()
}

func (c *waitCluster) countMessages(algorithm mutex.Algorithm, t *table) error {
	const calls = 30
	sizes := []struct{ limit, held int }{{1, 0}, {100, 0}, {1024, 0}, {100, 99}, {1024, 1023}}
	for _, size := range sizes {
		for i := range size.held {
			if err := keepUntilClose(c.members[i%3].Acquire(c.ctx, fmt.Sprint(size), size.limit)); err != nil {
				return err
			}
		}
	}
	time.Sleep(1200 * time.Millisecond) // The algorithms give back the names that earlier calls used.
	for _, size := range sizes {
		name := fmt.Sprint(size)
		var total, most uint64
		for i := range calls {
			before := c.sent()
			hold, err := c.members[i%3].Acquire(c.ctx, name, size.limit)
			if err != nil {
				return err
			}
			cost := c.sent() - before
			total, most = total+cost, max(most, cost)
			if err := hold.Unlock(); err != nil {
				return err
			}
		}
		t.row(algorithm.String(), fmt.Sprint(size.limit), fmt.Sprint(size.held), number(float64(total)/calls), fmt.Sprint(most),
			verdictOn(most <= messagesTarget))
	}
	return nil
}

func (c *waitCluster) sent() (messages uint64) {
	for _, n := range c.members {
		messages += n.Status().Stats.Sent
	}
	return messages
}
