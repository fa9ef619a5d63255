package algo

import (
	"fmt"
	"iter"
)

// A Table holds what an algorithm knows about each name. A name is either busy, and must be kept, or
// idle, and kept only as a cache. Its order never depends on that of a map.
type Table[V any] struct {
	slots      map[string]*Slot[V] `state:"-"` // The lists lead to every slot too.
	busy, idle Slot[V]             // The heads of two circular lists, oldest first.
	idlers     int                 // The length of idle.
	limit      int                 // How long idle may stay.

	last  *Slot[V] `state:"-"` // The latest slot found: a release mostly follows the acquire of the same name.
	spare *Slot[V] `state:"-"` // The latest slot dropped, for the next new name.
}

// A Slot is the place of one name in a Table.
type Slot[V any] struct {
	Name  string
	Value V

	idle       bool
	prev, next *Slot[V]
}

// NewTable returns an empty table that keeps limit idle names, and expects so many busy ones at once.
func NewTable[V any](limit, busy int) *Table[V] {
	t := &Table[V]{slots: make(map[string]*Slot[V], busy), limit: max(limit, 0)}
	t.busy.prev, t.busy.next = &t.busy, &t.busy
	t.idle.prev, t.idle.next = &t.idle, &t.idle
	return t
}

// Len returns the number of names, busy or idle.
func (t *Table[V]) Len() int { return len(t.slots) }

// State counts the names.
func (t *Table[V]) State() State { return State{Busy: len(t.slots) - t.idlers, Idle: t.idlers} }

// Find returns the value of name, or nil.
func (t *Table[V]) Find(name string) *V {
	if t.last == nil || t.last.Name != name {
		if t.last = t.slots[name]; t.last == nil {
			return nil
		}
	}
	return &t.last.Value
}

// Add gives a new name a busy slot with a zero value.
func (t *Table[V]) Add(name string) *Slot[V] {
	s := t.spare
	if t.spare = nil; s == nil {
		s = new(Slot[V])
	}
	s.Name = name
	s.linkBefore(&t.busy)
	t.slots[name], t.last = s, s
	return s
}

// Pin makes s busy.
func (t *Table[V]) Pin(s *Slot[V]) {
	if s.idle {
		t.unlink(s)
		s.linkBefore(&t.busy)
	}
}

// Rest makes s the newest idle slot. If that leaves one too many, it returns the value of the oldest,
// which the caller must drop or pin.
func (t *Table[V]) Rest(s *Slot[V]) (surplus *V) {
	t.unlink(s)
	s.linkBefore(&t.idle)
	s.idle = true
	if t.idlers++; t.idlers > t.limit {
		return &t.idle.next.Value
	}
	return nil
}

// Drop forgets s. Neither it nor its value may be used again.
func (t *Table[V]) Drop(s *Slot[V]) {
	t.unlink(s)
	delete(t.slots, s.Name)
	*s = Slot[V]{}
	t.last, t.spare = nil, s
}

// Busy returns the values of the busy names, oldest first.
func (t *Table[V]) Busy() []*V {
	values := make([]*V, 0, len(t.slots)-t.idlers)
	for s := t.busy.next; s != &t.busy; s = s.next {
		values = append(values, &s.Value)
	}
	return values
}

// Idle yields the values of the idle names, oldest first. The loop may drop or pin the one that it is given.
func (t *Table[V]) Idle() iter.Seq[*V] {
	return func(yield func(*V) bool) {
		for s, next := t.idle.next, t.idle.next.next; s != &t.idle && yield(&s.Value); {
			s, next = next, next.next
		}
	}
}

// Check tests the table's own invariants, and asks broken which of its owner's a value breaks, if any.
func (t *Table[V]) Check(broken func(value *V, idle bool) string) error {
	var listed State
	for _, head := range []*Slot[V]{&t.busy, &t.idle} {
		for s := head.next; s != head; s = s.next {
			if t.slots[s.Name] != s || s.next.prev != s || s.idle != (head == &t.idle) {
				return fmt.Errorf("%q is out of place in the table", s.Name)
			}
			if what := broken(&s.Value, s.idle); what != "" {
				return fmt.Errorf("%q: %s", s.Name, what)
			}
			if s.idle {
				listed.Idle++
			} else {
				listed.Busy++
			}
		}
	}
	if listed != t.State() {
		return fmt.Errorf("the table lists %+v and counts %+v", listed, t.State())
	}
	return nil
}

func (t *Table[V]) unlink(s *Slot[V]) {
	s.prev.next, s.next.prev = s.next, s.prev
	if s.idle {
		s.idle = false
		t.idlers--
	}
}

func (s *Slot[V]) linkBefore(head *Slot[V]) {
	s.prev, s.next = head.prev, head
	s.prev.next, head.prev = s, s
}
