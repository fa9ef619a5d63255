package queries

import (
	"container/list"
	"slices"
)

// A subscriber is a Subscribe that has not been answered.
type subscriber struct {
	subscriberID
	known uint64
	// checked is true once known has been compared with the version of the subscriberList.
	checked bool
}

type subscriberID struct {
	member int
	id     uint64
}

// A subscriberList has the subscribers of one key. Adding or removing one takes constant time, and so does finding that the
// others need no answer.
//
// Its invariant is that the checked subscribers come first.
type subscriberList struct {
	order list.List
	byID  map[subscriberID]*list.Element
	// version is that of the key's answer at the latest check. It is zero if every subscriber must be checked again.
	version uint64
}

func newSubscriberList() *subscriberList {
	return &subscriberList{byID: map[subscriberID]*list.Element{}}
}

// add adds a subscriber, in place of any that has the same ID.
func (l *subscriberList) add(sub *subscriber) {
	l.remove(sub.subscriberID)
	l.byID[sub.subscriberID] = l.order.PushBack(sub)
}

func (l *subscriberList) remove(id subscriberID) {
	if e := l.byID[id]; e != nil {
		l.order.Remove(e)
		delete(l.byID, id)
	}
}

// check returns the subscribers that do not know a version, oldest first. It leaves out those that it has already returned
// for that version.
func (l *subscriberList) check(version uint64) (due []*subscriber) {
	for e := l.order.Back(); e != nil; e = e.Prev() {
		sub := e.Value.(*subscriber)
		if sub.checked && version == l.version {
			break
		}
		if sub.checked = true; sub.known != version {
			due = append(due, sub)
		}
	}
	l.version = version
	slices.Reverse(due)
	return due
}
