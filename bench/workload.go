//go:build unix

package main

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"
)

const (
	zipfNames = 1000
	zipfSkew  = 1.1
)

// A workload says who locks what.
type workload struct {
	Name       string
	Goroutines []int         // In each process; the rest have none.
	Names      int           // How many they share; 0 means a new one each time.
	Work       time.Duration // Spent spinning under the lock.
	Sample     int           // If set, only one wait in so many is timed.

	targets map[string]float64 // The ratio to the best rival that each algorithm aims for.
}

func targets(ring, ra float64) map[string]float64 {
	return map[string]float64{ringKey: ring, raKey: ra}
}

var (
	// Reading the clock twice would be a fifth of the cost of a cached lock, hence the sample.
	repeat       = workload{Name: "repeat", Goroutines: []int{1}, Names: 1, Sample: 16, targets: targets(200, 200)}
	cold         = workload{Name: "cold", Goroutines: []int{1}, targets: targets(1.5, 1.1)}
	coldParallel = workload{Name: "cold-parallel", Goroutines: []int{32, 32, 32}, targets: targets(8, 6)}
	zipf         = workload{Name: "zipf", Goroutines: []int{16, 16, 16}, Names: zipfNames, targets: targets(6, 4)}
	contended    = workload{Name: "contended", Goroutines: []int{1, 1, 1}, Names: 1, targets: targets(2, 1.5)}
	working      = workload{Name: "contended-100us", Goroutines: []int{1, 1, 1}, Names: 1, Work: 100 * time.Microsecond, targets: targets(1.2, 1.2)}

	workloads = []workload{repeat, cold, coldParallel, zipf, contended, working}
)

// waits reports whether callers ever find a name taken.
func (w workload) waits() bool { return w.Names > 0 && len(w.Goroutines) > 1 }

// countsHandoffs reports whether w is scored by moves of the lock between processes. Grants would
// reward a holder that keeps the lock to itself.
func (w workload) countsHandoffs() bool { return w.waits() && w.Names == 1 }

func (w workload) goroutines(process int) int {
	if process < len(w.Goroutines) {
		return w.Goroutines[process]
	}
	return 0
}

// A Job is one run of a workload.
type Job struct {
	Workload workload
	Prefix   string    // Of its names; no other job has the same.
	Start    time.Time // When counting begins. Unless Grants is set, locking begins at once.
	Duration time.Duration
	Grants   int    // If set, each goroutine stops after so many, and not after Duration.
	Profile  string // If set, where to write a CPU profile.
}

// A Tally is what some goroutines did in a job.
type Tally struct {
	Grants    int64
	Handoffs  int64
	Uncounted int64 // Grants to callers that asked before the start, or finished after the end.
	Sent      int64 // Lock messages, while grants were counted.
	Waits     []time.Duration
}

func (t *Tally) add(other Tally) {
	t.Grants += other.Grants
	t.Handoffs += other.Handoffs
	t.Uncounted += other.Uncounted
	t.Sent += other.Sent
	t.Waits = append(t.Waits, other.Waits...)
}

// names returns one goroutine's supply of names, each with its room if it is shared.
func (j Job) names(w *witness, process, goroutine int) func() (string, *cell) {
	if j.Workload.Names == 0 {
		prefix := []byte(j.Prefix + strconv.Itoa(process) + "." + strconv.Itoa(goroutine) + ".")
		buffer := append(make([]byte, 0, 64), prefix...)
		var n int64
		return func() (string, *cell) {
			n++
			return string(strconv.AppendInt(buffer, n, 10)), nil
		}
	}
	names := make([]string, j.Workload.Names)
	for i := range names {
		names[i] = j.Prefix + strconv.Itoa(i)
	}
	if len(names) == 1 {
		return func() (string, *cell) { return names[0], &w.cells[0] }
	}
	zipf := rand.NewZipf(rand.New(rand.NewPCG(uint64(process), uint64(goroutine))), zipfSkew, 1, uint64(len(names)-1))
	return func() (string, *cell) {
		i := zipf.Uint64()
		return names[i], &w.cells[i]
	}
}

// loop locks and unlocks until it is over. It is the same for every system.
func (j Job) loop(l locker, process int, next func() (string, *cell), w *witness) (Tally, error) {
	var tally Tally
	ctx, origin := context.Background(), time.Now()
	for i, untimed := 0, 0; !w.over.Load() && (j.Grants == 0 || i < j.Grants); i++ {
		name, cell := next()
		counted := w.begun.Load()
		var asked time.Duration
		if untimed == 0 {
			asked = time.Since(origin)
		}
		fence, err := l.lock(ctx, name)
		if err != nil {
			return tally, err
		}
		if untimed == 0 {
			if counted {
				tally.Waits = append(tally.Waits, time.Since(origin)-asked)
			}
			untimed = max(1, j.Workload.Sample)
		}
		untimed--

		var handoff bool
		if cell != nil {
			if handoff, err = cell.enter(process, fence); err != nil {
				return tally, err
			}
			spin(j.Workload.Work)
			cell.leave()
		}
		if err := l.unlock(ctx); err != nil {
			return tally, err
		}

		if !counted || w.over.Load() {
			tally.Uncounted++
			continue
		}
		tally.Grants++
		if handoff {
			tally.Handoffs++
		}
	}
	return tally, nil
}

func spin(d time.Duration) {
	if d == 0 {
		return
	}
	for start := time.Now(); time.Since(start) < d; {
		continue
	}
}
