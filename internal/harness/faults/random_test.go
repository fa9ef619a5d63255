//go:build linux || darwin

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/history"
	"github.com/peerlock/peerlock/internal/harness/procs"
	"github.com/peerlock/peerlock/mutex"
)

var (
	faultsFlag = flag.Duration("faults", 10*time.Second, "how long random faults go on")
	seedFlag   = flag.Uint64("seed", 0, "the seed of the random faults; 0 picks one")
	nodesFlag  = flag.Int("nodes", 3, "how many members there are under random faults, from 3 to 9")
	leaseFlag  = flag.Duration("lease", time.Second, "the lease under random faults; a shorter one fits in more faults")
	guestsFlag = flag.Int("guests", 2, "how many guests there are under random faults")
	rosterFlag = flag.Bool("roster", false, "give the members a roster in place of Expect")
)

const (
	// survivor is the node that is not killed in the first half of a run, so that a leak has time to show.
	survivor = "a"

	// fewestGrants is how many grants a second the load needs, on average, for its history to prove anything.
	// With no faults each node gets over 20.
	fewestGrants = 3
)

// An injector puts a cluster through rounds of faults. Each round injects a few faults, repairs them all, and checks
// that every node grants again. The injector's choices depend on the seed alone.
type injector struct {
	*procs.Cluster
	random  *rand.Rand
	nodes   []string // nodes has the members, and then the guests.
	members int
	spared  int // The first spared nodes are never killed.
	disks   string
	dataDir map[string]string // dataDir has the directory of each node that has one.
	down    map[string]string // down has the last address of each dead node.
	frozen  map[string]bool
	queue   []fault // queue has the next faults. Each kind comes once before any repeats, so that a short run has variety.
	counts  map[string]int

	elapsed    time.Duration   // elapsed is the time spent in rounds.
	recoveries []time.Duration // recoveries has the time from each repair until every node had locked again.
}

type fault struct {
	name   string
	inject func(s *injector, victim string)
}

// disklessRestart kills several members at once, or all, and starts them with no disk at new addresses.
var disklessRestart = fault{"diskless restarts of several members", func(s *injector, _ string) {
	victims := slices.Clone(s.nodes[s.spared:s.members])
	s.random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
	victims = victims[s.random.IntN(2):]
	if len(victims) == s.members {
		s.counts["diskless restarts of all members"]++
	}
	for _, name := range victims {
		s.crash(name)
	}
	for _, name := range victims {
		s.load(s.restartMember(name, procs.AnyPort, ""))
	}
}}

var faults = []fault{
	disklessRestart,
	{"deleted DataDirs", func(s *injector, victim string) {
		if dir := s.dataDir[victim]; dir != "" {
			_ = os.RemoveAll(dir) // It fails if the node has begun to write the directory again.
		}
	}},
	{"kills", func(s *injector, _ string) { s.crash(s.pick(s.nodes[s.spared:])) }},
	{"quick restarts", func(s *injector, _ string) {
		victim := s.pick(s.nodes[s.spared:])
		s.crash(victim)
		s.startNode(victim)
	}},
	{"closes", func(s *injector, _ string) { // A member leaves its guests to a successor.
		victim := s.pick(s.nodes[s.spared:s.members])
		if p := s.Running[victim]; p != nil && !s.frozen[victim] {
			procs.Call[procs.None](p, "Close", procs.None{})
		}
		s.crash(victim)
	}},
	{"pauses", func(s *injector, victim string) {
		if s.Running[victim] != nil {
			s.frozen[victim] = true
			s.Freeze(victim)
		}
	}},
	{"two-way cuts", func(s *injector, victim string) {
		side := []string{victim}
		for range s.random.IntN(len(s.nodes) / 2) {
			side = append(side, s.pick(s.nodes))
		}
		s.Cut(slices.Concat(links(side, s.without(side...)), links(s.without(side...), side))...)
	}},
	{"one-way cuts", func(s *injector, victim string) {
		from, to := []string{victim}, s.without(victim)
		if s.random.IntN(2) == 0 {
			from, to = to, from
		}
		s.Cut(links(from, to)...)
	}},
	{"dead links", func(s *injector, victim string) {
		other := s.pick(s.without(victim))
		s.Cut([]procs.Link{{From: victim, To: other}, {From: other, To: victim}}[:1+s.random.IntN(2)]...)
	}},
}

func links(from, to []string) (all []procs.Link) {
	for _, f := range from {
		for _, t := range to {
			all = append(all, procs.Link{From: f, To: t})
		}
	}
	return all
}

func (s *injector) pick(names []string) string { return names[s.random.IntN(len(names))] }

func (s *injector) without(names ...string) []string {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n string) bool { return slices.Contains(names, n) })
}

func (s *injector) crash(name string) {
	if p := s.Running[name]; p != nil {
		s.down[name] = p.Addr
		delete(s.frozen, name)
		s.Kill(name)
	}
}

// startNode starts a member or a guest, and its load.
func (s *injector) startNode(name string) {
	if slices.Index(s.nodes, name) < s.members {
		s.load(s.startMember(name))
		return
	}
	s.counts["starts of guests"]++
	s.load(s.StartGuest(name))
}

func (s *injector) load(p *procs.Process) {
	procs.Call[procs.None](p, "Work", s.random.Uint64())
	procs.Call[procs.None](p, "UseSemaphore", procs.None{})
}

// startMember starts a member on its old address or a new one, and with its old DataDir, a new one or none.
func (s *injector) startMember(name string) *procs.Process {
	bind, restart := s.down[name]
	if s.random.IntN(2) == 0 || !restart {
		bind = procs.AnyPort
	}
	dir := s.dataDir[name]
	if s.random.IntN(3) == 0 || dir == "" {
		if dir = ""; s.random.IntN(3) > 0 {
			dir = filepath.Join(s.disks, fmt.Sprint(s.Starts))
		}
	}
	if restart {
		return s.restartMember(name, bind, dir)
	}
	s.dataDir[name] = dir
	return s.Start(name, bind, dir)
}

func (s *injector) restartMember(name, bind, dir string) *procs.Process {
	disk, place := "with a new DataDir", "at the old address"
	switch dir {
	case "":
		disk = "with no disk"
	case s.dataDir[name]:
		disk = "with the old DataDir"
	}
	if bind == procs.AnyPort {
		place = "at a new address"
	}
	s.counts["restarts "+disk+" "+place]++
	delete(s.down, name)
	s.dataDir[name] = dir
	return s.Start(name, bind, dir)
}

func (s *injector) inject() {
	for range 1 + s.random.IntN(3) {
		if len(s.queue) == 0 {
			s.queue = slices.Clone(faults)
			s.random.Shuffle(len(s.queue), func(i, j int) { s.queue[i], s.queue[j] = s.queue[j], s.queue[i] })
		}
		f := s.queue[0]
		s.queue = s.queue[1:]
		s.counts[f.name]++
		f.inject(s, s.pick(s.nodes))
		time.Sleep(procs.UpTo(s.random, 2*s.Template.Lease))
	}
}

// repair undoes every fault, and returns how long it then took for every node to be granted a name.
func (s *injector) repair() time.Duration {
	s.Heal()
	for _, name := range s.nodes {
		if s.frozen[name] {
			s.Thaw(name)
		} else if s.Running[name] == nil {
			s.startNode(name)
		}
	}
	clear(s.frozen)
	start := procs.Now()
	for _, name := range procs.HotNames {
		procs.OnAll[int64](s.Cluster, "LockBriefly", name)
	}
	return procs.Now() - start
}

// usage returns the least that the survivor uses over a moment, which leaves out work in progress.
func (s *injector) usage() procs.Usage {
	u := procs.Call[procs.Usage](s.Running[survivor], "Usage", procs.None{})
	time.Sleep(s.Template.Lease / 4)
	return u.Least(procs.Call[procs.Usage](s.Running[survivor], "Usage", procs.None{}))
}

// runFor injects and repairs faults for the given time, and for at least one round.
func (s *injector) runFor(t *testing.T, length time.Duration) {
	start, reports := procs.Now(), time.Duration(1)
	for done := false; !done; done = procs.Now()-start >= length {
		s.inject()
		s.recoveries = append(s.recoveries, s.repair())
		if procs.Now()-start > max(length/5, 10*time.Second)*reports {
			reports++
			t.Logf("after %v, %s has %v", (s.elapsed + procs.Now() - start).Round(time.Second), survivor, s.usage())
			require.NoError(t, history.Check(s.History()))
		}
	}
	s.elapsed += procs.Now() - start
}

// requireNoLeak ends the guests, since the survivor's usage depends on how many it hosts, and compares that usage.
func (s *injector) requireNoLeak(t *testing.T, first procs.Usage) {
	for _, guest := range s.nodes[s.members:] {
		s.crash(guest)
	}
	// Connections to the dead take a while to time out. What has leaked never goes.
	last := s.usage()
	for deadline := procs.Now() + procs.Timeout; !last.FlatSince(first); last = s.usage() {
		require.Less(t, procs.Now(), deadline, "%s began with %v, and ends with %v", survivor, first, last)
	}
	t.Logf("after the first half, %s has %v", survivor, last)
}

// check reports the run, and fails if its history is wrong or has too few grants to prove anything.
func (s *injector) check(t *testing.T) {
	holds, rounds := s.History(), len(s.recoveries)
	slices.Sort(s.recoveries)
	t.Logf("%d rounds in %v: %v", rounds, s.elapsed.Round(time.Second), s.counts)
	t.Logf("from a repair until every node had locked again: median %v, longest %v",
		s.recoveries[rounds/2].Round(time.Millisecond), s.recoveries[rounds-1].Round(time.Millisecond))
	require.NoError(t, history.Check(holds))
	t.Logf("%d holds, with no overlap and no fence that failed to rise", len(holds))

	locks := slices.DeleteFunc(slices.Clone(holds), func(h history.Hold) bool { return h.Limit > 0 })
	require.Less(t, len(locks), len(holds), "nobody got a slot of the semaphore")
	probes := (rounds + 3) * len(procs.HotNames) // Each node makes these in repairs, of which three are outside rounds.
	require.GreaterOrEqual(t, len(locks)-probes*len(s.nodes), int(fewestGrants*s.elapsed.Seconds()), "too few grants")
	for _, guest := range s.nodes[s.members:] { // The first repair comes before the guests.
		own := slices.DeleteFunc(slices.Clone(locks), func(h history.Hold) bool { return h.Node != guest })
		require.Greater(t, len(own), probes-len(procs.HotNames), "the load of %s was granted nothing", guest)
	}
}

func TestRandomFaults(t *testing.T) {
	require.True(t, 3 <= *nodesFlag && *nodesFlag <= 9, "-nodes must be from 3 to 9")
	require.True(t, 0 < *leaseFlag && *leaseFlag <= 2*time.Second,
		"-lease must be at most 2s: a node that keeps failing waits eight leases to be let back in, and would pass for stuck")
	t.Parallel()
	procs.OnBothAlgorithms(t, func(t *testing.T, algorithm mutex.Algorithm) {
		seed := *seedFlag
		if seed == 0 {
			seed = rand.Uint64N(1e9) + 1
		}
		t.Logf("to repeat these faults: go test ./internal/harness/faults -v -timeout 0 -run %s -seed %d -nodes %d -guests %d -roster=%v -lease %v -faults %v",
			t.Name(), seed, *nodesFlag, *guestsFlag, *rosterFlag, *leaseFlag, *faultsFlag)
		setup := procs.Setup{Expect: *nodesFlag, Algorithm: algorithm, Lease: *leaseFlag, Cuts: &procs.Cuts{}, AllowGuests: *guestsFlag > 0}
		if *rosterFlag {
			setup.Expect, setup.Roster = 0, filepath.Join(t.TempDir(), "roster")
		}
		s := &injector{
			disks:   t.TempDir(),
			Cluster: procs.New(t, setup),
			members: *nodesFlag,
			spared:  1,
			random:  rand.New(rand.NewPCG(seed, 0)),
			nodes:   []string{survivor, "b", "c", "d", "e", "f", "g", "h", "i"}[:*nodesFlag],
			dataDir: map[string]string{}, down: map[string]string{}, frozen: map[string]bool{}, counts: map[string]int{},
		}
		s.repair()
		s.AwaitView(s.nodes...)
		first := s.usage()
		t.Logf("before the faults, %s has %v", survivor, first)
		for i := range *guestsFlag {
			s.nodes = append(s.nodes, fmt.Sprint("guest", i))
		}
		s.repair()

		s.runFor(t, *faultsFlag/2)
		s.requireNoLeak(t, first)

		// With the survivor among the victims, the cluster can lose all its memory. Even the shortest run has a diskless restart.
		s.repair()
		s.spared, s.queue = 0, slices.Insert(s.queue, 0, disklessRestart)
		s.runFor(t, *faultsFlag-s.elapsed)
		s.check(t)
	})
}
