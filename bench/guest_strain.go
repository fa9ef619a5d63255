//go:build unix

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/mutex"
)

// startTarget is the time in which guests that start at once must all get in.
const startTarget = 20 * time.Second

// A guestStrain is one kind of trouble for guests. It adds rows of a strain, a result, a target and a verdict.
type guestStrain struct {
	key     string
	measure func(*bench, context.Context, *table) error
}

var guestStrains = []guestStrain{
	{"far", (*bench).farGuest}, {"handoff", (*bench).rollingRestart}, {"start", (*bench).simultaneousStart},
	{"runs", (*bench).simultaneousRuns},
}

// guestStrainSettings are the flags of the part guest-strain. Each count is measured at a tenth too.
type guestStrainSettings struct {
	chosen               []guestStrain
	handed, starts, runs int
}

func (s *guestStrainSettings) addFlags(flags *flag.FlagSet) {
	s.chosen = guestStrains
	flags.Func("guest-strains", "only these for guest-strain (default `far,handoff,start,runs`)", func(list string) (err error) {
		s.chosen, err = pick(guestStrains, list, func(s guestStrain) string { return s.key })
		return err
	})
	flags.IntVar(&s.handed, "guest-handoffs", 2048, "guests on one member before a rolling restart")
	flags.IntVar(&s.starts, "guest-starts", 500, "guests that start at once")
	flags.IntVar(&s.runs, "guest-runs", 200, "commands that start at once")
}

// strainGuests measures guests under each chosen strain. The parts busy and loss cover guests too.
func (b *bench) strainGuests(ctx context.Context) error {
	if s := b.guestStrain; min(s.handed, s.starts, s.runs) < 10 {
		return errors.New("-guest-handoffs, -guest-starts and -guest-runs must be at least 10")
	}
	for _, strain := range b.guestStrain.chosen {
		t := table{{"strain", "result", "target", "verdict"}}
		if err := strain.measure(b, ctx, &t); err != nil {
			return fmt.Errorf("%s: %w", strain.key, err)
		}
		t.print(b.out, "Guests at the default lease, with a secret: "+strain.key)
	}
	return nil
}

// A crowd is many guests in this process. It is their network too, so that it can count their dials.
type crowd struct {
	system.System
	dials  atomic.Int64
	guests []*mutex.Node
	holds  []*mutex.Hold
}

func (g *crowd) Dial(ctx context.Context, addr string) (net.Conn, error) {
	g.dials.Add(1)
	return g.System.Dial(ctx, addr)
}

// start starts guests of the cluster's first member, so many at once, and has each lock a name of its own.
func (g *crowd) start(c *cluster, size, atOnce int) error {
	prefix := c.newName()
	g.guests, g.holds = make([]*mutex.Node, size), make([]*mutex.Hold, size)
	_, err := each(atOnce, func(first int) (_ Nothing, err error) {
		for i := first; i < size && err == nil; i += atOnce {
			config := mutex.Config{Guest: true, Join: c.setup.Addrs[:1], Secret: c.setup.Secret}
			system.Attach(&config, system.Machine{Network: g})
			if g.guests[i], err = mutex.Start(config); err == nil {
				ctx, cancel := context.WithTimeout(c.ctx, 2*startTarget)
				g.holds[i], err = g.guests[i].Lock(ctx, prefix+strconv.Itoa(i))
				cancel()
			}
		}
		return Nothing{}, err
	})
	return err
}

func (g *crowd) lost() (count int) {
	for _, hold := range g.holds {
		if hold.Err() != nil {
			count++
		}
	}
	return count
}

func (g *crowd) close() {
	_, _ = each(len(g.guests), func(i int) (Nothing, error) {
		if g.guests[i] == nil {
			return Nothing{}, nil
		}
		return Nothing{}, errors.Join(g.holds[i].Unlock(), g.guests[i].Close())
	})
}

// withCrowd forms a cluster of three that allows guests, and calls f with a crowd that has not started.
func withCrowd(ctx context.Context, sys contender, f func(*cluster, *crowd) error) error {
	return withCluster(ctx, sys, shape{size: founders, hosting: true}, func(c *cluster) error {
		if _, err := c.form(); err != nil {
			return err
		}
		g := new(crowd)
		defer g.close()
		return f(c, g)
	})
}

// defaultAlgorithm returns the algorithm for a strain that does not depend on one.
func (b *bench) defaultAlgorithm() (contender, error) {
	algorithms := b.algorithms()
	if len(algorithms) == 0 {
		return contender{}, errors.New("-systems must include one of peerlock's algorithms")
	}
	return algorithms[len(algorithms)-1], nil
}

// rollingRestart restarts each member in turn, beginning with the one that has all the guests.
func (b *bench) rollingRestart(ctx context.Context, t *table) error {
	for _, sys := range b.algorithms() {
		for _, size := range []int{b.guestStrain.handed / 10, b.guestStrain.handed} {
			if err := withCrowd(ctx, sys, func(c *cluster, g *crowd) error {
				if err := g.start(c, size, 8); err != nil {
					return err
				}
				lostBefore, dials, slowest := g.lost(), g.dials.Load(), time.Duration(0)
				for i := range founders {
					fmt.Fprintf(b.log, "handoff: %d guests, %s: member %d restarts, with %d holds lost and %d dials so far\n",
						size, sys.title, i, g.lost(), g.dials.Load())
					began := time.Now()
					if err := tell(c.clients[i], "Close", Nothing{}); err != nil {
						return err
					}
					slowest = max(slowest, time.Since(began))
					c.kill(i)
					if err := c.start(i, i+1); err != nil {
						return err
					}
					if _, err := c.settle(began); err != nil {
						return err
					}
				}
				time.Sleep(lease)
				t.row(fmt.Sprintf("rolling restart, %d guests on one member, %s", size, sys.title),
					fmt.Sprintf("%d holds lost, %d of them beforehand; %.2f dials a guest; longest Close %s",
						g.lost(), lostBefore, float64(g.dials.Load()-dials)/float64(size), seconds(slowest.Seconds())),
					"none lost", verdict(g.lost() == 0))
				return nil
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// UseOneCore limits the process to one core.
func (w *Worker) UseOneCore(Nothing, *Nothing) error {
	runtime.GOMAXPROCS(1)
	return nil
}

// throttle lets a process run for 25 ms in each 100 ms, as a container's CPU limit would, until stop is called.
func throttle(p *os.Process) (stop func()) {
	var stopping atomic.Bool
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for !stopping.Load() {
			time.Sleep(25 * time.Millisecond)
			_ = p.Signal(syscall.SIGSTOP) // If the process has died, the next call to it reports that.
			time.Sleep(75 * time.Millisecond)
			_ = p.Signal(syscall.SIGCONT)
		}
	}()
	return func() {
		stopping.Store(true)
		<-stopped
	}
}

// simultaneousStart starts many guests at once, against a member that has a quarter of a core.
func (b *bench) simultaneousStart(ctx context.Context, t *table) error {
	sys, err := b.defaultAlgorithm()
	for _, size := range []int{b.guestStrain.starts / 10, b.guestStrain.starts} {
		if err != nil {
			break
		}
		err = withCrowd(ctx, sys, func(c *cluster, g *crowd) error {
			host := c.clients[0]
			if err := tell(host, "UseOneCore", Nothing{}); err != nil {
				return err
			}
			defer throttle(host.cmd.Process)()
			before, err := call[Usage](host, "Usage", Nothing{})
			began := time.Now()
			if err := errors.Join(err, g.start(c, size, size)); err != nil {
				return err
			}
			took, dials := time.Since(began), float64(g.dials.Load())/float64(size)
			after, err := call[Usage](host, "Usage", Nothing{})
			t.row(fmt.Sprintf("%d guests start at once, and their member has a quarter of a core", size),
				fmt.Sprintf("all hold after %s; %.2f dials and %s of the member's CPU a guest",
					seconds(took.Seconds()), dials, seconds((after.CPU-before.CPU).Seconds()/float64(size))),
				"20 s, and 1.1 dials", verdict(took <= startTarget && dials <= 1.1))
			return err
		})
	}
	return err
}
