//go:build linux || darwin

package procs

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"net/rpc"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/peerlock/peerlock/internal/harness/history"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/testkit/race"
	"github.com/peerlock/peerlock/mutex"
)

const (
	setupVariable = "PEERLOCK_FAULTS_WORKER"

	// checkPeriod is how often a holder checks its hold, and so how much of a hold the history can miss.
	checkPeriod = 10 * time.Millisecond
)

// Setup configures a worker.
type Setup struct {
	Code                        Code `json:"-"`
	Name, Bind, Secret, DataDir string
	Join                        []string
	Expect                      int
	Algorithm                   mutex.Algorithm
	Lease                       time.Duration
	Cuts                        *Cuts  // Cuts is nil unless the test will cut links.
	History                     string // History is the file in which the worker records its holds.
	Guest, AllowGuests          bool
	Roster                      string // Roster is a file of addresses that the Cluster keeps up to date. It replaces Expect.
	Discover                    string // Discover is a file of addresses that stands for a name in DNS. The release ignores it.
}

// A Worker is the node of a child process. The test calls its exported methods through net/rpc.
type Worker struct {
	setup   Setup
	node    *mutex.Node
	network *network
	history *os.File

	mu   sync.Mutex
	kept map[string]*kept
}

// None stands for no argument or no result.
type None struct{}

// Main is the body of a TestMain. It lets the test binary double as a worker.
func Main(m *testing.M) {
	if text := os.Getenv(setupVariable); text != "" {
		serve(text)
		return
	}
	must(flag.Set("test.parallel", strconv.Itoa(clustersAtOnce()))) // The command line overrides this.
	var err error
	buildDir, err = os.MkdirTemp("", "procs")
	must(err)
	defer os.RemoveAll(buildDir)
	m.Run()
}

// clustersAtOnce returns how many tests may run in parallel. They mostly wait for leases. But under the race detector
// a cluster needs about a fifth of a core, and nodes that are starved of CPU lose their leases.
func clustersAtOnce() int {
	if race.Enabled {
		return 2 * runtime.GOMAXPROCS(0)
	}
	return 12
}

// serve runs a worker until its input closes.
func serve(text string) {
	w := &Worker{kept: map[string]*kept{}}
	must(json.Unmarshal([]byte(text), &w.setup))
	logger, err := zap.NewDevelopment(zap.IncreaseLevel(zap.InfoLevel), zap.AddStacktrace(zap.PanicLevel), zap.WithCaller(false))
	must(err)
	cfg := mutex.Config{
		Name: w.setup.Name, Bind: w.setup.Bind, Join: w.setup.Join, Expect: w.setup.Expect,
		Algorithm: w.setup.Algorithm, Lease: w.setup.Lease, Secret: w.setup.Secret, DataDir: w.setup.DataDir,
		Guest: w.setup.Guest, AllowGuests: w.setup.AllowGuests, Logger: logger.Named(w.setup.Name),
	}
	if w.setup.Roster != "" {
		cfg.Roster = addressesIn(w.setup.Roster)
	}
	if w.setup.Discover != "" {
		cfg.Discover = addressesIn(w.setup.Discover)
	}
	if w.setup.Cuts != nil {
		w.network = newNetwork(*w.setup.Cuts)
		system.Attach(&cfg, system.Machine{Network: w.network})
	}
	w.node, err = mutex.Start(cfg)
	if errors.Is(err, syscall.EADDRINUSE) { // Another program took the port while this node was down.
		cfg.Bind = AnyPort
		w.node, err = mutex.Start(cfg)
	}
	must(err)
	w.history, err = os.Create(w.setup.History)
	must(err)
	must(rpc.Register(w))
	rpc.ServeConn(pipes{exitOnEOF{os.Stdin}, os.Stdout})
}

func addressesIn(path string) func(context.Context) ([]string, error) {
	return func(context.Context) ([]string, error) {
		text, err := os.ReadFile(path)
		return strings.Fields(string(text)), err
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

// exitOnEOF ends the worker when the test closes its input or dies, even with calls in progress.
type exitOnEOF struct{ io.Reader }

func (g exitOnEOF) Read(p []byte) (int, error) {
	n, err := g.Reader.Read(p)
	must(err)
	return n, nil
}

// Now reads a clock that is the same in every process, and that nobody can set.
func Now() time.Duration {
	var t unix.Timespec
	must(unix.ClockGettime(unix.CLOCK_MONOTONIC, &t))
	return time.Duration(t.Nano())
}

// exclusive is the kind of a plain lock's hold.
var exclusive history.Hold

// recorder returns a function that checks the hold and, if it is valid, extends it in the history.
// Each record goes straight to the file, so that it outlives a kill.
func (w *Worker) recorder(hold *mutex.Hold, kind history.Hold, names ...string) func() error {
	from := Now()
	return func() error {
		until := Now()
		if err := hold.Err(); err != nil {
			return err
		}
		for _, name := range names {
			h := kind
			h.Node, h.Name, h.Fence, h.From, h.Until = w.setup.Name, name, hold.Fence(), from, until
			must(json.NewEncoder(w.history).Encode(h))
		}
		return nil
	}
}

// use keeps a hold for a while, or until it is lost, and unlocks it.
func (w *Worker) use(hold *mutex.Hold, length time.Duration, kind history.Hold, names ...string) error {
	check := w.recorder(hold, kind, names...)
	for end := Now() + length; check() == nil && Now() < end; {
		time.Sleep(min(checkPeriod, end-Now()))
	}
	return hold.Unlock()
}

// Addr returns the node's address.
func (w *Worker) Addr(_ None, addr *string) error {
	*addr = w.node.Addr()
	return nil
}

// Members returns the members of the node's view.
func (w *Worker) Members(_ None, names *[]string) error {
	*names = w.node.Members()
	return nil
}

// Status returns the node's status.
func (w *Worker) Status(_ None, status *mutex.Status) error {
	*status = w.node.Status()
	return nil
}

// Cut replaces the cuts in the worker's network.
func (w *Worker) Cut(cuts Cuts, _ *None) error {
	w.network.set(cuts)
	return nil
}

// Close closes the node. The process stays.
func (w *Worker) Close(None, *None) error { return w.node.Close() }

// LockBriefly locks a name and unlocks it at once, and asks again if the hold was lost in between.
func (w *Worker) LockBriefly(name string, fence *int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	for {
		hold, err := w.node.Lock(ctx, name)
		if err != nil {
			return err
		}
		*fence = hold.Fence()
		if err := w.use(hold, 0, exclusive, name); !errors.Is(err, mutex.ErrLost) {
			return err
		}
	}
}

// kept is a hold that lasts until the test ends it.
type kept struct {
	hold      *mutex.Hold
	check     func() error
	cancelled chan time.Duration // cancelled receives the time at which the hold's context ended.
}

// Lock waits for a name, and keeps it until Unlock.
func (w *Worker) Lock(name string, fence *int64) error { return w.keep(w.node.Lock, name, fence) }

// Try is Lock without the wait.
func (w *Worker) Try(name string, fence *int64) error { return w.keep(w.node.TryLock, name, fence) }

func (w *Worker) keep(lock func(context.Context, string) (*mutex.Hold, error), name string, fence *int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	hold, err := lock(ctx, name)
	if err != nil {
		return err
	}
	k := &kept{hold, w.recorder(hold, exclusive, name), make(chan time.Duration, 1)}
	context.AfterFunc(hold.Context(), func() { k.cancelled <- Now() })
	go func() {
		for k.check() == nil {
			time.Sleep(checkPeriod)
		}
	}()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.kept[name], *fence = k, hold.Fence()
	return k.check()
}

func (w *Worker) find(name string) *kept {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.kept[name]
}

// Held returns the fence and the Err of a kept hold.
func (w *Worker) Held(name string, fence *int64) error {
	k := w.find(name)
	*fence = k.hold.Fence()
	return k.check()
}

// Cancelled waits for the context of a kept hold to end, and returns when it did.
func (w *Worker) Cancelled(name string, at *time.Duration) error {
	*at = <-w.find(name).cancelled
	return nil
}

// Unlock releases a kept hold.
func (w *Worker) Unlock(name string, _ *None) error {
	k := w.find(name)
	_ = k.check() // Unlock reports a loss too.
	return k.hold.Unlock()
}
