package mutex

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// An Overview sums up a whole cluster. It is plain data, and marshals to JSON. Its size is bounded, however many locks and
// guests there are.
type Overview struct {
	// Status is that of the member that gathered the overview: this node, or its host if it is a guest.
	Status Status `json:"status"`
	// Nodes has the members and the other peers, sorted by name, and then the 50 guests with the most holds and waits.
	Nodes []NodeSummary `json:"nodes"`

	// The remaining fields cover only the names with the prefix.

	// Holds and Waits count all holds and waits. A call for several names counts for each that it holds or waits for.
	Holds int `json:"holds"`
	Waits int `json:"waits"`
	// Locks has the 50 names with the longest waits, and then the 50 with the longest holds. It has the parts of a
	// share only if the prefix is longer than the share's name.
	Locks []LockSummary `json:"locks"`
	// Leaders has up to 50 names of [Node.Lead]. They are not in Locks.
	Leaders []LockSummary `json:"leaders"`
	// Shares has an entry for each node that calls [Node.Share] for a name, up to 512 in all. It is sorted by name and node.
	Shares []ShareSummary `json:"shares"`
	// Deadlocks has the last 4 cycles that ended in [ErrDeadlock] within an hour, newest first.
	Deadlocks []Deadlock `json:"deadlocks"`

	// Silent names the members that did not answer. Their holds, waits and guests are missing.
	Silent []string `json:"silent"`
	// Truncated says that Locks, Leaders or Shares has reached its limit.
	Truncated bool `json:"truncated"`
}

// A NodeSummary describes a member, a guest, or a peer that is not in the view.
type NodeSummary struct {
	Name   string `json:"name"`           // Name is the address of a peer that has never answered.
	Addr   string `json:"addr,omitempty"` // Addr is empty for a guest.
	Host   string `json:"host,omitempty"` // Host is the member through which the node locks, if it is a guest.
	Member bool   `json:"member"`

	// Hears names the peers that answer this node's heartbeats. It is nil if that is not known, as for a guest or for a
	// node that nobody hears. An empty name stands for a peer that is not in the overview.
	Hears []string `json:"hears"`

	// These fields are those of [Stats].
	Held    int `json:"held"`
	Waiting int `json:"waiting"`
	Guests  int `json:"guests"`
}

// A LockSummary describes a lock or a semaphore.
type LockSummary struct {
	Name    string  `json:"name"`
	Holders int     `json:"holders"` // Holders counts the claims that are held, reserved or lost.
	Waiters int     `json:"waiters"`
	Claims  []Claim `json:"claims"` // Claims has the 4 oldest holders and the 4 oldest waiters, oldest first.
}

// A ShareSummary describes what one node has of a share.
type ShareSummary struct {
	Name  string `json:"name"`
	Node  string `json:"node"`
	Count int    `json:"count"` // Count is the count that the node gave to Share. It is zero while the node joins or leaves.
	Held  int    `json:"held"`  // Held is the number of parts that the node holds.
	Parts []int  `json:"parts"` // Parts has the lowest 32 of those, in order.
}

// A Deadlock is a cycle of waits, which the cluster broke by failing the first.
type Deadlock struct {
	At     time.Time `json:"at"`
	Length int       `json:"length"` // Length is the number of waits in the cycle.
	// Waits has the first 12 waits, with only Name and Node set. The node of each wait held the name of the wait before.
	Waits []Claim `json:"waits"`
}

// Overview sums up the cluster: its nodes and who hears whom, and the holds and waits of the names with a prefix. It is
// what package dashboard shows. It takes no lock, and a member with many locks reads them a few at a time between grants.
//
// Overview waits for a silent member for a second or two. It needs no quorum: a member that cannot grant reports what it
// knows. On a guest that reaches no member within three seconds, the error matches [ErrNoQuorum].
//
// The members answer at different moments. Use the result for diagnosis, and never to decide who may act.
func (n *Node) Overview(ctx context.Context, prefix string) (Overview, error) {
	if err := wire.CheckPrefix(prefix); err != nil {
		return Overview{}, nodeError(err)
	}
	if n.d.Closing() {
		return Overview{}, nodeError(ErrClosed)
	}
	found, hostStatus, err := n.d.Overview(ctx, prefix)
	if err != nil {
		return Overview{}, nodeError(err)
	}
	o := Overview{Truncated: found.Truncated}
	if hostStatus == nil {
		o.Status = n.Status()
	} else if err := json.Unmarshal(hostStatus, &o.Status); err != nil {
		return Overview{}, nodeError(err)
	}
	for _, name := range found.Silent {
		o.Silent = append(o.Silent, o.member(name))
	}
	now := time.Now()
	o.addPeers(found.Hearings)
	o.addTotals(found)
	o.addLocks(found.Subjects, now)
	o.addShares(found.Shares)
	o.addDeadlocks(found.Cycles, now)
	return o, nil
}

// member returns the name of the member that sent an item. A member that is in no view leaves its own name out.
func (o *Overview) member(name string) string { return cmp.Or(name, o.Status.Name) }

// node returns the entry of a peer, which it adds if there is none.
func (o *Overview) node(name string) *NodeSummary {
	i, found := slices.BinarySearchFunc(o.Nodes, name, func(n NodeSummary, name string) int { return cmp.Compare(n.Name, name) })
	if !found {
		o.Nodes = slices.Insert(o.Nodes, i, NodeSummary{Name: name})
	}
	return &o.Nodes[i]
}

func (o *Overview) addPeers(hearings []wire.Hearing) {
	names, named := map[uint64]string{}, map[string]bool{}
	for _, h := range hearings {
		names[h.Incarnation], named[h.Addr] = h.Name, true
	}
	for _, p := range o.Status.Peers {
		if !named[p.Addr] {
			o.node(cmp.Or(p.Name, p.Addr)).Addr = p.Addr
		}
	}
	for _, h := range hearings {
		node := o.node(h.Name)
		node.Addr, node.Hears = h.Addr, []string{}
		for _, incarnation := range h.Hears {
			if incarnation != h.Incarnation {
				node.Hears = append(node.Hears, names[incarnation])
			}
		}
		slices.Sort(node.Hears)
	}
	for _, name := range o.Status.Members {
		o.node(name).Member = true
	}
}

func (o *Overview) addTotals(found *locks.Overview) {
	for _, f := range found.Totals {
		node := o.node(o.member(f.Member))
		node.Held, node.Waiting, node.Guests = f.Item.Held, f.Item.Waiting, f.Item.Guests
		o.Holds, o.Waits = o.Holds+f.Item.MatchingHolds, o.Waits+f.Item.MatchingWaits
	}
	for _, f := range found.Guests {
		o.Nodes = append(o.Nodes, NodeSummary{Name: f.Item.Name, Host: o.member(f.Member), Held: f.Item.Held, Waiting: f.Item.Waiting})
	}
}

func (o *Overview) addLocks(items []locks.From[locks.SubjectItem], now time.Time) {
	for len(items) > 0 {
		subject, election := items[0].Item.Subject, false
		lock := LockSummary{Name: subject.Name}
		for ; len(items) > 0 && items[0].Item.Subject == subject; items = items[1:] {
			item := items[0].Item
			lock.Holders, lock.Waiters, election = lock.Holders+item.Holders, lock.Waiters+item.Waiters, election || item.Election
			for _, r := range item.Oldest {
				lock.Claims = append(lock.Claims, claimOf(locks.Entry{
					Node: o.member(items[0].Member), Guest: r.Guest, Note: r.Note, Name: subject.Name, Semaphore: subject.Semaphore,
					Mode: r.Mode, State: r.State, For: r.Age, Fence: r.Fence,
				}, now))
			}
		}
		slices.SortStableFunc(lock.Claims, func(a, b Claim) int { return a.Since.Compare(b.Since) })
		if election {
			o.Leaders = append(o.Leaders, lock)
		} else {
			o.Locks = append(o.Locks, lock)
		}
	}
}

func (o *Overview) addShares(items []locks.From[locks.ShareItem]) {
	for _, f := range items {
		s := f.Item
		o.Shares = append(o.Shares, ShareSummary{
			Name: s.Name, Node: cmp.Or(s.Guest, o.member(f.Member)), Count: s.Count, Held: s.Held, Parts: slices.Clone(s.Parts),
		})
	}
	slices.SortStableFunc(o.Shares, func(a, b ShareSummary) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Node, b.Node)) })
}

func (o *Overview) addDeadlocks(items []locks.From[locks.CycleItem], now time.Time) {
	for _, f := range items {
		d := Deadlock{At: now.Round(0).Add(-f.Item.Age), Length: f.Item.Length}
		for _, link := range f.Item.Links {
			d.Waits = append(d.Waits, Claim{Name: link.Wants, Node: cmp.Or(link.Node, o.member(f.Member))})
		}
		o.Deadlocks = append(o.Deadlocks, d)
	}
}
