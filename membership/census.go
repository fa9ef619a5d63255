package membership

import (
	"slices"
	"strings"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A census is rule S2. It says whether some nodes may found a cluster, and with which list of seeds.
type census struct {
	// founders has this node and the heard peers that would found with it, one for each name, sorted by name.
	founders []*wire.Status

	// The rest is gathered from every node that is heard, founder or not.
	expect              int             // The highest Expect.
	lease               time.Duration   // The longest lease that any asks for or remembers.
	floor               int64           // The highest floor.
	newest              wire.SeedList   // The newest chosen list that a seed or a former seed remembers.
	remembersChosenList bool            // A seed remembers a chosen list, and RecoverAfter has not passed for it.
	unfinished          []wire.SeedList // The lists that seeds have voted for, not knowing what came of it, until RecoverAfter.
}

// takeCensus counts this node, and the heard peers that are fit to be founders.
func takeCensus(peers *peerTable, fit func(*peer) bool) census {
	c := census{founders: []*wire.Status{peers.status}}
	c.note(peers.status)
	for _, p := range peers.all {
		if p.heard {
			if c.note(p.status); fit(p) && !c.has(p.status.Name) {
				c.founders = append(c.founders, p.status)
			}
		}
	}
	c.followFormerSeeds()
	if len(c.founders) > algo.MaxMembers {
		slices.SortStableFunc(c.founders[1:], func(a, b *wire.Status) int { return c.rank(a) - c.rank(b) })
		c.founders = c.founders[:algo.MaxMembers]
	}
	slices.SortFunc(c.founders, func(a, b *wire.Status) int { return strings.Compare(a.Name, b.Name) })
	return c
}

func (c *census) note(s *wire.Status) {
	c.expect, c.lease, c.floor = max(c.expect, s.Expect), max(c.lease, s.Lease, s.Memory.Lease), max(c.floor, s.Memory.Floor)
	l := s.Memory.Seeds
	if l.Generation == 0 || s.Expect == 0 && !l.Has(s.Name) {
		return // Only the memory of seeds counts, or else new seeds could never serve the nodes that only join.
	}
	if !l.Chosen() {
		if !s.GaveUp {
			c.unfinished = append(c.unfinished, l)
		}
		return
	}
	c.remembersChosenList = c.remembersChosenList || !s.GaveUp
	if l.NewerThan(c.newest) {
		c.newest = l
	}
}

// followFormerSeeds takes a newer list from a founder that the newest one names, even if that founder has no Expect
// any more. It would otherwise count towards a list that it knows to be out of date.
func (c *census) followFormerSeeds() {
	for _, s := range c.founders {
		if l := s.Memory.Seeds; c.newest.Has(s.Name) && l.Chosen() && l.NewerThan(c.newest) {
			c.newest = l
			c.followFormerSeeds()
		}
	}
}

func (c *census) hasAddr(addr string) bool {
	return slices.ContainsFunc(c.founders, func(s *wire.Status) bool { return s.Addr == addr })
}

func (c *census) has(name string) bool {
	return slices.ContainsFunc(c.founders, func(s *wire.Status) bool { return s.Name == name })
}

// rank orders founders by how much they are needed, for when there are more than a view can hold.
func (c *census) rank(s *wire.Status) int {
	switch {
	case c.newest.Has(s.Name):
		return 0
	case s.Expect > 0:
		return 1
	}
	return 2
}

// omitUnlinked leaves out each founder that is no seed and lacks a link to one that stays. A view can drop members
// only while a quorum all hear each other, so too many such founders would keep it from ever having a lease.
func (c *census) omitUnlinked() {
	staying := slices.DeleteFunc(slices.Clone(c.founders), func(s *wire.Status) bool { return !isSeed(s) })
	for _, s := range c.founders {
		if !isSeed(s) && !slices.ContainsFunc(staying, func(other *wire.Status) bool { return !linked(s, other) }) {
			staying = append(staying, s)
		}
	}
	c.founders = slices.DeleteFunc(c.founders, func(s *wire.Status) bool { return !slices.Contains(staying, s) })
}

// names returns the names of the founders that match, sorted.
func (c *census) names(match func(*wire.Status) bool) []string {
	var names []string
	for _, s := range c.founders {
		if match(s) {
			names = append(names, s.Name)
		}
	}
	return names
}

func isSeed(s *wire.Status) bool { return s.Expect > 0 }

// includesMajorityOf reports whether the founders include more than half of a list.
func (c *census) includesMajorityOf(l wire.SeedList) bool {
	return l.Founds(len(c.names(func(s *wire.Status) bool { return l.Has(s.Name) })))
}

// byList returns the remembered list, if the founders are a majority of it. That list may be out of date, so the
// seeds among them must also be more than half of the Expect that they are set to. A listed node with no Expect does
// not make up that number, since another seed may have taken its place.
func (c *census) byList() (wire.SeedList, bool) {
	l := c.newest
	majorityOfExpect := 2*len(c.names(isSeed)) > c.expect
	renewing := len(c.names(func(s *wire.Status) bool { return actsAsSeed(s) && l.Has(s.Name) && s.Name != l.Joining }))
	return l, l.Expect > 0 && c.includesMajorityOf(l) && majorityOfExpect && l.Renews(renewing)
}

// blockedByOldList reports whether a list that some seed remembers keeps the founders from starting a new one.
func (c *census) blockedByOldList() bool {
	if c.remembersChosenList {
		return c.newest.Expect > 0 && !c.includesMajorityOf(c.newest)
	}
	return slices.ContainsFunc(c.unfinished, func(l wire.SeedList) bool { return !c.includesMajorityOf(l) })
}

// newList returns a list of the founders' own, if there are Expect seeds among them. More than half are enough if
// each has a DataDir of disk format 1, which shows that it belonged to the cluster.
func (c *census) newList() (wire.SeedList, bool) {
	l, seeds := wire.SeedList{Expect: c.expect}, c.names(isSeed)
	migrated := c.names(func(s *wire.Status) bool { return isSeed(s) && s.Memory.Seeds.Migrated() })
	tooFewSeeds := len(seeds) < c.expect && !l.Founds(len(migrated))
	if c.expect == 0 || c.blockedByOldList() || tooFewSeeds {
		return l, false
	}
	if voted := c.lastVotedList(); voted.Expect == c.expect && !c.remembersChosenList {
		seeds = voted.Names
	} else if len(seeds) < c.expect {
		seeds = c.withOldNames(seeds)
	}
	l.Names = seeds[:min(len(seeds), c.expect)]
	return l, true
}

// lastVotedList returns the newest of the unfinished lists, or the zero list. As in Paxos, founders propose that list
// again, because a node out of reach may have seen it chosen.
func (c *census) lastVotedList() (last wire.SeedList) {
	for _, l := range c.unfinished {
		if l.NewerThan(last) {
			last = l
		}
	}
	return last
}

// withOldNames adds the names from migrated lists, if the list has room for them all.
func (c *census) withOldNames(seeds []string) []string {
	all := slices.Clone(seeds)
	for _, s := range c.founders {
		if s.Memory.Seeds.Migrated() {
			all = append(all, s.Memory.Seeds.Names...)
		}
	}
	if all = slices.Compact(slices.Sorted(slices.Values(all))); len(all) > c.expect {
		return seeds
	}
	return all
}

// survivors returns the list of a recovery: the seeds among the founders, up to Expect.
func (c *census) survivors() wire.SeedList {
	seeds := c.names(isSeed)
	seeds = seeds[:min(len(seeds), c.expect)]
	return wire.SeedList{Expect: len(seeds), Names: seeds}
}

// base returns the first fence base: the highest floor or the latest clock among the founders.
func (c *census) base(ownClock int64) int64 {
	base := max(c.floor, ownClock)
	for _, s := range c.founders {
		base = max(base, s.Clock)
	}
	return base
}

// firstLease returns the lease of the first view: the shortest that the proposer or a seed among the founders asks
// for. A seed that restarts with no memory waits only for its own.
func (c *census) firstLease(own time.Duration) time.Duration {
	lease := own
	for _, s := range c.founders {
		if actsAsSeed(s) {
			lease = min(lease, s.Lease)
		}
	}
	return lease
}

func (c *census) incarnations() []uint64 {
	list := make([]uint64, len(c.founders))
	for i, s := range c.founders {
		list[i] = s.Incarnation
	}
	return list
}
