package shares

import (
	"maps"
	"slices"
)

// Loads counts the parts that each node owns, over all the shares that this node is in. The callers of one node have
// one Loads between them. The zero value is empty.
type Loads struct {
	total  tally
	shares map[string]counted // By name.
}

// A counted is what one share adds to the total. If the node has several callers in the share, only one of them
// counts it and bids in it.
type counted struct {
	by    *Caller
	tally tally
}

// A tally has a number of parts for each node. It has no entry of zero.
type tally map[uint64]int

// add adds other to t if sign is 1, and subtracts it if sign is -1.
func (t tally) add(other tally, sign int) {
	for node, parts := range other {
		if t[node] += sign * parts; t[node] == 0 {
			delete(t, node)
		}
	}
}

// tallyOf sums up the quotas of one share.
func tallyOf(callers []*record, bands []band) tally {
	t := tally{}
	for _, b := range bands {
		for i, quota := range b.quotas {
			t[callers[i].node] += quota
		}
	}
	maps.DeleteFunc(t, func(_ uint64, parts int) bool { return parts == 0 })
	return t
}

// count sets what a caller's share adds to the total. It reports false if another caller counts that share.
func (l *Loads) count(c *Caller, t tally) bool {
	old := l.shares[c.cfg.Name]
	if old.by != nil && old.by != c {
		return false
	}
	if l.shares == nil {
		l.total, l.shares = tally{}, map[string]counted{}
	}
	l.total.add(old.tally, -1)
	l.total.add(t, 1)
	l.shares[c.cfg.Name] = counted{c, t}
	return true
}

// forget takes a share out of the total, if this caller counts it.
func (l *Loads) forget(c *Caller) {
	if l.count(c, nil) {
		delete(l.shares, c.cfg.Name)
	}
}

// evenedBy reports whether a change lowers the sum of the squares of the loads. For one part, that means that the
// node which gives it has at least two more than the node which takes it. A node knows all of its own load and at
// most all of another's, so a change that it makes lowers the true sum too, and the changes come to an end.
func (l *Loads) evenedBy(change tally) bool {
	growth := 0
	for node, parts := range change {
		growth += parts * (2*l.total[node] + parts)
	}
	return growth < 0
}

// An option is a bid that a caller could make, and how the loads would change by it (P4).
type option struct {
	bid    uint64
	change tally
}

// optionOf returns what one caller would get by outbidding all, given the share's present tally.
func optionOf(callers []*record, self int, present tally) option {
	raised := *callers[self]
	for _, c := range callers {
		raised.bid = max(raised.bid, c.bid+1)
	}
	callers = slices.Clone(callers)
	callers[self] = &raised
	change := tallyOf(callers, bandsOf(callers))
	change.add(present, -1)
	return option{raised.bid, change}
}
