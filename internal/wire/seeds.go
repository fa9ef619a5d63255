package wire

import (
	"slices"
	"time"
)

// A SeedList names the seeds of a cluster: the nodes that renew its leases, and that can found it again.
//
// A lease needs half of Expect from the list, and founding needs more than half. So the founders of a new cluster
// always include a node without which the old cluster cannot renew a lease.
type SeedList struct {
	// Generation is the fence base of the first view of the cluster that had this list, so it rises at each
	// founding. It is zero in the list of a node that remembers no cluster, and in a migrated list.
	Generation int64

	// Version is 1 in a cluster's first view, and rises with each change of the list. It is zero in a list that
	// a node has voted for without learning whether the cluster was founded.
	Version uint64

	Expect int      // Expect is how many seeds there should be. It is zero if the cluster has a roster.
	Names  []string // Names is sorted, and has at most Expect entries. They are always enough to found a cluster.

	// Joining is set while a list grows from one name to two. That name does not count towards a lease yet, since
	// the other seed may still believe that it can found a cluster alone.
	Joining string
}

// Has reports whether a name is listed.
func (l SeedList) Has(name string) bool {
	_, found := slices.BinarySearch(l.Names, name)
	return found
}

// Renews reports whether so many listed seeds are enough to renew a lease.
func (l SeedList) Renews(seeds int) bool { return 2*seeds >= l.Expect }

// Founds reports whether so many listed seeds are enough to found a cluster.
func (l SeedList) Founds(seeds int) bool { return 2*seeds > l.Expect }

// Chosen reports whether the list was in a view that was agreed on.
func (l SeedList) Chosen() bool { return l.Version > 0 }

// Migrated reports whether the list comes from a DataDir of disk format 1, which did not say who the seeds were.
// It then has the names of the last view that the node knew, and its own.
func (l SeedList) Migrated() bool { return l.Generation == 0 && len(l.Names) > 0 }

// Same reports whether two lists are one version of one cluster's list.
func (l SeedList) Same(other SeedList) bool {
	return l.Generation == other.Generation && l.Version == other.Version
}

// NewerThan orders lists by generation, and then by version.
func (l SeedList) NewerThan(other SeedList) bool {
	return l.Generation > other.Generation || l.Generation == other.Generation && l.Version > other.Version
}

// Memory is what a node remembers of earlier views. Founding a cluster takes it into account.
type Memory struct {
	Seeds SeedList
	Lease time.Duration // Lease is the longest lease that the node may have acknowledged, or zero.
	Floor int64         // Floor is at least as high as every fence of the views that the node knows.
}

// State is what DataDir keeps.
type State struct {
	Name string
	Memory
	Addrs []string // Addrs has the last addresses of the other seeds, so that the node finds them even if Join does not.
}
