// Cron runs one gocron job on three replicas whose clocks disagree. The job takes no time, so a
// plain lock would be free again before the second replica fired. With Node.Once, the job runs once
// for each tick. The exit status is 1 if it does not.
//
//	cd examples/cron
//	go run .
//	go run . -algorithm token-ring
//
// There are two adapters to copy. The scheduler, in scheduler.go and locker.go, runs each tick on one
// replica. The elector, in elector.go, has one replica run all jobs, and suits the kinds of job that the
// scheduler refuses.
package main

import (
	"fmt"
	"log"
	"maps"
	"slices"
	"time"

	"github.com/peerlock/peerlock/examples/internal/replicas"
	"github.com/peerlock/peerlock/mutex"
)

const (
	schedule = "*/2 * * * * *"
	period   = 2 * time.Second
	maxDelay = time.Minute
	ticks    = 4
)

// lags says how far each replica's clock is behind.
var lags = map[string]time.Duration{"alice": 0, "bob": 100 * time.Millisecond, "carol": 200 * time.Millisecond}

// A report says what a replica did when its scheduler fired.
type report struct {
	Tick time.Time
	Ran  bool
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("cron: ")
	algorithm := replicas.ParseFlags()

	var err error
	if me, ok := replicas.Self[report](); ok {
		err = serve(me, algorithm)
	} else {
		err = show(algorithm)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func show(algorithm mutex.Algorithm) error {
	fmt.Printf("Three replicas schedule one job every %v (%v).\n", period, algorithm)
	replicas, err := replicas.Start[report](slices.Sorted(maps.Keys(lags))...)
	if err != nil {
		return err
	}
	defer replicas.Stop()

	runs := map[string]int{}
	err = replicas.Follow(func(name string, r report) error {
		tick, did := r.Tick.Format(time.TimeOnly), "skips it"
		if _, seen := runs[tick]; !seen {
			runs[tick] = 0
			fmt.Printf("\nTick %s\n", tick)
		}
		if r.Ran {
			runs[tick]++
			did = "RUNS the job"
		}
		fmt.Printf("  %-5s  fires %3d ms late and %s\n", name, lags[name].Milliseconds(), did)
		return nil
	})
	if err != nil {
		return err
	}
	for tick, count := range runs {
		if count != 1 {
			return fmt.Errorf("the job ran %d times for the tick at %s", count, tick)
		}
	}
	fmt.Printf("\nThe job ran once for each of %d ticks.\n", len(runs))
	return nil
}
