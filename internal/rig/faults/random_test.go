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

	"github.com/peerlock/peerlock/internal/rig/history"
	"github.com/peerlock/peerlock/internal/rig/procs"
	"github.com/peerlock/peerlock/mutex"
)

var (
	faultsFlag = flag.Duration("faults", 10*time.Second, "how long random faults go on")
	seedFlag   = flag.Uint64("seed", 0, "the seed of the random faults; 0 picks one")
	nodesFlag  = flag.Int("nodes", 3, "how many members the random faults strike, from 3 to 9")
	leaseFlag  = flag.Duration("lease", time.Second, "the lease under random faults; a shorter one fits in more faults")
	guestsFlag = flag.Int("guests", 2, "how many guests the random faults strike too")
	rosterFlag = flag.Bool("roster", false, "give the members a roster in place of Expect")
)

const (
	// elder is the node that is not killed in the first half of a run, so that a leak has time to show.
	elder = "a"

	// fewestGrants is the least that the load must be granted, per second and with the faults
	// included, for its history to prove anything. With no faults each node gets over 20.
	fewestGrants = 3
)

// A storm strikes a cluster in rounds: a few faults, a repair of them all, and proof that every
// node grants again. Its choices depend on the seed alone.
type storm struct {
	*procs.Cluster
	random  *rand.Rand
	nodes   []string // The members, and then the guests.
	members int
	spared  int // How many of the first nodes are never killed.
	disks   string
	dataDir map[string]string // Each node's directory, if it has one.
	down    map[string]string // The last addresses of the nodes that are dead.
	frozen  map[string]bool
	deck    []fault // Dealt in turn and shuffled when empty, so that a short run has variety too.
	tally   map[string]int

	elapsed    time.Duration   // The time spent in rounds.
	recoveries []time.Duration // For each round, the time from its repair until every node had locked again.
}

type fault struct {
	name   string
	strike func(s *storm, victim string)
}

// blankRestart kills some members at once, or all, and starts them with no disk at new addresses.
var blankRestart = fault{"blank restarts of several", func(s *storm, _ string) {
	victims := slices.Clone(s.nodes[s.spared:s.members])
	s.random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
	victims = victims[s.random.IntN(2):]
	if len(victims) == s.members {
		s.tally["blank restarts of all"]++
	}
	for _, name := range victims {
		s.crash(name)
	}
	for _, name := range victims {
		s.load(s.restartMember(name, procs.AnyPort, ""))
	}
}}

var faults = []fault{
	blankRestart,
	{"deleted DataDirs", func(s *storm, victim string) {
		if dir := s.dataDir[victim]; dir != "" {
			_ = os.RemoveAll(dir) // It fails if the node has begun to write the directory again.
		}
	}},
	{"kills", func(s *storm, _ string) { s.crash(s.pick(s.nodes[s.spared:])) }},
	{"quick restarts", func(s *storm, _ string) {
		victim := s.pick(s.nodes[s.spared:])
		s.crash(victim)
		s.revive(victim)
	}},
	{"closes", func(s *storm, _ string) { // A member leaves its guests to a successor.
		victim := s.pick(s.nodes[s.spared:s.members])
		if p := s.Running[victim]; p != nil && !s.frozen[victim] {
			procs.Call[procs.None](p, "Close", procs.None{})
		}
		s.crash(victim)
	}},
	{"pauses", func(s *storm, victim string) {
		if s.Running[victim] != nil {
			s.frozen[victim] = true
			s.Freeze(victim)
		}
	}},
	{"two-way cuts", func(s *storm, victim string) {
		side := []string{victim}
		for range s.random.IntN(len(s.nodes) / 2) {
			side = append(side, s.pick(s.nodes))
		}
		s.Sever(slices.Concat(links(side, s.without(side...)), links(s.without(side...), side))...)
	}},
	{"one-way cuts", func(s *storm, victim string) {
		from, to := []string{victim}, s.without(victim)
		if s.random.IntN(2) == 0 {
			from, to = to, from
		}
		s.Sever(links(from, to)...)
	}},
	{"dead links", func(s *storm, victim string) {
		other := s.pick(s.without(victim))
		s.Sever([]procs.Link{{From: victim, To: other}, {From: other, To: victim}}[:1+s.random.IntN(2)]...)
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

func (s *storm) pick(names []string) string { return names[s.random.IntN(len(names))] }

func (s *storm) without(names ...string) []string {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n string) bool { return slices.Contains(names, n) })
}

func (s *storm) crash(name string) {
	if p := s.Running[name]; p != nil {
		s.down[name] = p.Addr
		delete(s.frozen, name)
		s.Kill(name)
	}
}

// revive starts a node, and its load.
func (s *storm) revive(name string) {
	if slices.Index(s.nodes, name) < s.members {
		s.load(s.startMember(name))
		return
	}
	s.tally["starts of guests"]++
	s.load(s.StartGuest(name))
}

func (s *storm) load(p *procs.Process) {
	procs.Call[procs.None](p, "Work", s.random.Uint64())
	procs.Call[procs.None](p, "Crowd", procs.None{})
}

// startMember starts a member on its old address or a new one, and with its old DataDir, a new one or none.
func (s *storm) startMember(name string) *procs.Process {
	bind, restart := s.down[name]
	if s.random.IntN(2) == 0 || !restart {
		bind = procs.AnyPort
	}
	dir := s.dataDir[name]
	if s.random.IntN(3) == 0 || dir == "" {
		if dir = ""; s.random.IntN(3) > 0 {
			dir = filepath.Join(s.disks, fmt.Sprint(s.Births))
		}
	}
	if restart {
		return s.restartMember(name, bind, dir)
	}
	s.dataDir[name] = dir
	return s.Start(name, bind, dir)
}

func (s *storm) restartMember(name, bind, dir string) *procs.Process {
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
	s.tally["restarts "+disk+" "+place]++
	delete(s.down, name)
	s.dataDir[name] = dir
	return s.Start(name, bind, dir)
}

func (s *storm) strike() {
	for range 1 + s.random.IntN(3) {
		if len(s.deck) == 0 {
			s.deck = slices.Clone(faults)
			s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
		}
		f := s.deck[0]
		s.deck = s.deck[1:]
		s.tally[f.name]++
		f.strike(s, s.pick(s.nodes))
		time.Sleep(procs.UpTo(s.random, 2*s.Template.Lease))
	}
}

// repair undoes every fault, and returns how long it then took for every node to be granted a name.
func (s *storm) repair() time.Duration {
	s.Heal()
	for _, name := range s.nodes {
		if s.frozen[name] {
			s.Thaw(name)
		} else if s.Running[name] == nil {
			s.revive(name)
		}
	}
	clear(s.frozen)
	start := procs.Now()
	for _, name := range procs.HotNames {
		procs.OnAll[int64](s.Cluster, "Touch", name)
	}
	return procs.Now() - start
}

// usage returns the least that the elder uses over a moment, which leaves out passing work.
func (s *storm) usage() procs.Usage {
	u := procs.Call[procs.Usage](s.Running[elder], "Usage", procs.None{})
	time.Sleep(s.Template.Lease / 4)
	return u.Least(procs.Call[procs.Usage](s.Running[elder], "Usage", procs.None{}))
}

// runFor strikes and repairs for the given time, and for at least one round.
func (s *storm) runFor(t *testing.T, length time.Duration) {
	start, reports := procs.Now(), time.Duration(1)
	for done := false; !done; done = procs.Now()-start >= length {
		s.strike()
		s.recoveries = append(s.recoveries, s.repair())
		if procs.Now()-start > max(length/5, 10*time.Second)*reports {
			reports++
			t.Logf("after %v, %s has %v", (s.elapsed + procs.Now() - start).Round(time.Second), elder, s.usage())
			require.NoError(t, history.Check(s.History()))
		}
	}
	s.elapsed += procs.Now() - start
}

// requireNoLeak ends the guests, since the elder's usage depends on how many it hosts, and compares that usage.
func (s *storm) requireNoLeak(t *testing.T, first procs.Usage) {
	for _, guest := range s.nodes[s.members:] {
		s.crash(guest)
	}
	// Connections to the dead take a while to time out. What has leaked never goes.
	last := s.usage()
	for deadline := procs.Now() + procs.Patience; !last.FlatSince(first); last = s.usage() {
		require.Less(t, procs.Now(), deadline, "%s began with %v, and ends with %v", elder, first, last)
	}
	t.Logf("at the end of its life, %s has %v", elder, last)
}

// check reports the run, and fails if its history is wrong or has too few grants to prove anything.
func (s *storm) check(t *testing.T) {
	holds, rounds := s.History(), len(s.recoveries)
	slices.Sort(s.recoveries)
	t.Logf("%d rounds in %v: %v", rounds, s.elapsed.Round(time.Second), s.tally)
	t.Logf("from a repair until every node had locked again: median %v, longest %v",
		s.recoveries[rounds/2].Round(time.Millisecond), s.recoveries[rounds-1].Round(time.Millisecond))
	require.NoError(t, history.Check(holds))
	t.Logf("%d holds, with no overlap and no fence that failed to rise", len(holds))

	locks := slices.DeleteFunc(slices.Clone(holds), func(h history.Hold) bool { return h.Limit > 0 })
	require.Less(t, len(locks), len(holds), "nobody had a place at the semaphore")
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
		t.Logf("to repeat these faults: go test ./internal/rig/faults -v -timeout 0 -run %s -seed %d -nodes %d -guests %d -roster=%v -lease %v -faults %v",
			t.Name(), seed, *nodesFlag, *guestsFlag, *rosterFlag, *leaseFlag, *faultsFlag)
		setup := procs.Setup{Expect: *nodesFlag, Algorithm: algorithm, Lease: *leaseFlag, Cuts: &procs.Cuts{}, AllowGuests: *guestsFlag > 0}
		if *rosterFlag {
			setup.Expect, setup.Roster = 0, filepath.Join(t.TempDir(), "roster")
		}
		s := &storm{
			disks:   t.TempDir(),
			Cluster: procs.New(t, setup),
			members: *nodesFlag,
			spared:  1,
			random:  rand.New(rand.NewPCG(seed, 0)),
			nodes:   []string{elder, "b", "c", "d", "e", "f", "g", "h", "i"}[:*nodesFlag],
			dataDir: map[string]string{}, down: map[string]string{}, frozen: map[string]bool{}, tally: map[string]int{},
		}
		s.repair()
		s.AwaitView(s.nodes...)
		first := s.usage()
		t.Logf("before the faults, %s has %v", elder, first)
		for i := range *guestsFlag {
			s.nodes = append(s.nodes, fmt.Sprint("guest", i))
		}
		s.repair()

		s.runFor(t, *faultsFlag/2)
		s.requireNoLeak(t, first)

		// With the elder among the victims, the cluster can lose all its memory. Even the shortest run has a blank restart.
		s.repair()
		s.spared, s.deck = 0, slices.Insert(s.deck, 0, blankRestart)
		s.runFor(t, *faultsFlag-s.elapsed)
		s.check(t)
	})
}
