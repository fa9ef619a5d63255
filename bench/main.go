//go:build unix

// Bench races peerlock against PostgreSQL, Redis and etcd, and measures it by itself. It starts every
// server and client as a real process on loopback, and prints Markdown tables.
// docs/performance.md gives the method and the results.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const usage = `Usage: go run . [flags] [part ...]

With no part named it runs the first six, in about a quarter of an hour.

  race        peerlock against the rivals that are installed
  events      how long starts, crashes, cuts and restarts take
  bystanders  how long others wait when a client or a server fails, rivals included
  limits      a cached lock, idle cost, many names, many holds, greedy callers
  floor       bare round trips by TCP and gRPC
  scale       clusters of 3 to 32 nodes
  crowd       1,000 guests that hold a name each: holds lost, memory, idle cost
  visit       Start, Lock, Unlock and Close of a new guest
  busy        holds lost beside a process whose goroutines never rest, with etcd for comparison
  loss        holds lost on a network that drops packets; it needs root on Linux
  waiters     10,000 and 100,000 goroutines that give up a wait or watch a leader; messages of Acquire
  python      a lock and unlock from Python, through a gateway and through Redis
  guest-race  the race, with guests as the clients
  guest-strain  guests that are far away, are handed off in thousands, or start all at once

`

// A bench is one invocation: its settings and where it reports.
type bench struct {
	rounds      int
	duration    time.Duration
	systems     []contender
	workloads   []workload
	sizes       []int // Of clusters, for scale.
	names       int   // Distinct ones, for limits.
	crowdSize   int
	crowdTime   time.Duration
	waiterCount int  // waiterCount is the size of the smaller crowd of the part waiters.
	guests      bool // The race's clients are guests.
	observe     bool // The race also runs each algorithm with an observer.
	chart       string
	profiles    string
	out, log    io.Writer
	bystanderSettings
	strainSettings
	guestStrain guestStrainSettings
}

func main() {
	serveIfWorker()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out, log io.Writer) error {
	b := &bench{systems: systems, workloads: workloads, sizes: []int{3, 5, 9, 16, 32}, out: out, log: log}
	b.bystanderSettings = bystanderSettings{
		faults: faults, leases: []time.Duration{lease, 30 * time.Second}, positions: []string{"oldest", "youngest"}, deploys: []int{3, 5, 9},
	}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(log)
	flags.Usage = func() {
		fmt.Fprint(log, usage)
		flags.PrintDefaults()
	}
	flags.IntVar(&b.rounds, "rounds", 5, "rounds of the race; events takes three at most")
	flags.DurationVar(&b.duration, "time", time.Second, "length of each run of a workload")
	flags.IntVar(&b.names, "names", 1_000_000, "distinct names that limits locks, and holds")
	flags.IntVar(&b.crowdSize, "guests", 1000, "guests in the larger crowd; the smaller has a tenth as many")
	flags.DurationVar(&b.crowdTime, "hold", time.Minute, "how long each crowd holds, and how long busy and loss last")
	flags.IntVar(&b.waiterCount, "waiters", 10_000, "goroutines in the smaller crowd of waiters; the larger has ten times as many")
	flags.BoolVar(&b.observe, "observe", false, "also race each algorithm with an empty function in Node.Observe, and compare")
	flags.StringVar(&b.chart, "chart", "", "draw the race in this SVG `file`")
	flags.StringVar(&b.profiles, "profiles", "", "write the race's CPU profiles to this `directory`")
	flags.Func("systems", "only these, as in `ring,postgres`", func(list string) (err error) {
		b.systems, err = pick(systems, list, func(s contender) string { return s.key })
		return err
	})
	flags.Func("workloads", "only these, as in `cold,zipf`", func(list string) (err error) {
		b.workloads, err = pick(workloads, list, func(w workload) string { return w.Name })
		return err
	})
	flags.Func("nodes", "cluster sizes for scale, as in `3,9`", func(list string) (err error) {
		b.sizes, err = parseSizes(list)
		return err
	})
	flags.Func("strikes", "only these for bystanders, as in `kill,late,deploy`", func(list string) (err error) {
		b.faults, err = pick(faults, list, func(s fault) string { return s.key })
		return err
	})
	flags.Func("struck", "the members that bystanders strikes (default `oldest,youngest`)", func(list string) (err error) {
		b.positions, err = pick(positions, list, func(position string) string { return position })
		return err
	})
	flags.Func("leases", "leases for bystanders; rivals and deploys get the first (default `2s,30s`)", func(list string) (err error) {
		b.leases, err = parseLeases(list)
		return err
	})
	flags.Func("deploys", "cluster sizes for the rolling deploys of bystanders (default `3,5,9`)", func(list string) (err error) {
		b.deploys, err = parseSizes(list)
		return err
	})
	b.strainSettings = strainSettings{perCore: []int{32, 128}, losses: []int{10, 20}}
	flags.Func("busy", "goroutines on each core for busy (default `32,128`)", func(list string) (err error) {
		b.perCore, err = parseCounts(list, 4096)
		return err
	})
	flags.Func("loss", "percentages of packets that loss drops (default `10,20`)", func(list string) (err error) {
		b.losses, err = parseCounts(list, 50)
		return err
	})
	flags.IntVar(&b.parallel, "parallel", 8, "how many clusters bystanders runs at once; fewer make less noise")
	b.guestStrain.addFlags(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	if b.rounds < 1 || b.parallel < 1 || b.duration <= 0 || b.crowdTime <= 0 || b.names < 1000 || b.crowdSize < 10 {
		return errors.New("-rounds, -parallel, -time and -hold must be positive, -names at least 1000, and -guests at least 10")
	}

	parts := map[string]func(context.Context) error{
		"race": b.race, "events": b.events, "bystanders": b.bystanders, "scale": b.scale, "limits": b.limits, "floor": b.floor,
		"crowd": b.manyGuests, "visit": b.guestLifetime, "guest-race": b.guestRace, "busy": b.busy, "loss": b.loss,
		"waiters": b.waiters, "python": b.python,
		"guest-strain": b.strainGuests,
	}
	chosen := flags.Args()
	if len(chosen) == 0 {
		chosen = []string{"race", "floor", "events", "bystanders", "limits", "scale"}
	}
	for _, name := range chosen {
		if parts[name] == nil {
			return fmt.Errorf("no part is called %q: put flags first, then any of %s", name, strings.Join(slices.Sorted(maps.Keys(parts)), ", "))
		}
	}
	fmt.Fprintf(out, "%s on %s/%s, %d cores, GOMAXPROCS=%d in every client.\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.GOMAXPROCS(0))
	for _, name := range chosen {
		if err := parts[name](ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// pick returns the items whose keys are in a comma-separated list, in their own order.
func pick[T any](items []T, list string, key func(T) string) ([]T, error) {
	var known []string
	for _, item := range items {
		known = append(known, key(item))
	}
	wanted := make(map[string]bool)
	for word := range strings.SplitSeq(strings.ToLower(list), ",") {
		word = strings.TrimSpace(word)
		if !slices.Contains(known, word) {
			return nil, fmt.Errorf("choose from %s", strings.Join(known, ", "))
		}
		wanted[word] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !wanted[key(item)] }), nil
}
