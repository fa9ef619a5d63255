package shares

import (
	"maps"
	"slices"
)

// Loads counts the parts that each node owns, over all the shares in which this node has a caller. All callers of a
// node use the same Loads. The zero value is ready to use.
type Loads struct {
	total  nodeParts            // total is the sum over all shares.
	shares map[string]shareLoad // shares maps the name of a share to what that share adds to the total.
}

// A shareLoad is what one share adds to the total. A node may have several callers in a share. Only one of them
// counts the share, and only that one may raise its priority.
type shareLoad struct {
	by    *Caller
	parts nodeParts
}

// nodeParts maps the id of a node to a number of parts. It has no entry whose number is zero.
type nodeParts map[uint64]int

// add adds other to t if sign is 1, and subtracts it if sign is -1.
func (t nodeParts) add(other nodeParts, sign int) {
	for node, parts := range other {
		if t[node] += sign * parts; t[node] == 0 {
			delete(t, node)
		}
	}
}

// nodePartsOf adds up the quotas of one share for each node.
func nodePartsOf(callers []*record, ranges []partRange) nodeParts {
	t := nodeParts{}
	for _, r := range ranges {
		for i, quota := range r.quotas {
			t[callers[i].node] += quota
		}
	}
	maps.DeleteFunc(t, func(_ uint64, parts int) bool { return parts == 0 })
	return t
}

// count sets what a caller's share adds to the total. If another caller counts that share, count changes nothing
// and returns false.
func (l *Loads) count(c *Caller, t nodeParts) bool {
	old := l.shares[c.cfg.Name]
	if old.by != nil && old.by != c {
		return false
	}
	if l.shares == nil {
		l.total, l.shares = nodeParts{}, map[string]shareLoad{}
	}
	l.total.add(old.parts, -1)
	l.total.add(t, 1)
	l.shares[c.cfg.Name] = shareLoad{c, t}
	return true
}

// forget takes a share out of the total, if this caller counts it.
func (l *Loads) forget(c *Caller) {
	if l.count(c, nil) {
		delete(l.shares, c.cfg.Name)
	}
}

// madeMoreEvenBy reports whether a change lowers the sum of the squares of the loads. Moving one part does so if the
// node that gives it has at least two parts more than the node that takes it.
//
// A node knows its own load exactly, and may know too little of another node's. So a change that lowers the sum as
// the taker sees it also lowers the true sum. That is why parts do not move back and forth for ever.
func (l *Loads) madeMoreEvenBy(change nodeParts) bool {
	growth := 0
	for node, parts := range change {
		growth += parts * (2*l.total[node] + parts)
	}
	return growth < 0
}

// A raise is a priority that a caller could take, with its effect on the loads of the nodes (P4).
type raise struct {
	priority uint64
	change   nodeParts // change is empty if the priority would move no part to another node.
}

// raiseOf returns what would change if callers[self] took a priority above all others. The argument present has the
// parts that each node owns in the share before that.
func raiseOf(callers []*record, self int, present nodeParts) raise {
	raised := *callers[self]
	for _, c := range callers {
		raised.priority = max(raised.priority, c.priority+1)
	}
	callers = slices.Clone(callers)
	callers[self] = &raised
	change := nodePartsOf(callers, rangesOf(callers))
	change.add(present, -1)
	return raise{raised.priority, change}
}
