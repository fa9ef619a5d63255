package locks

import (
	"iter"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/queries"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// scanStep is how many locks a scan reads in one step.
	scanStep = 2048
	// scanPause is the time between two steps of a scan, in which callers can lock.
	scanPause = 500 * time.Microsecond
	// maxScans is how many prefixes may be scanned for or wait their turn. A question about another goes unanswered.
	maxScans = 16
)

// Surroundings tell an overview what a member has besides its locks. They are called from inside the machine.
type Surroundings interface {
	// Guests yields the guests that lock through the member.
	Guests() iter.Seq[*Guest]
	// PoorlyHeard returns the hearings of the nodes that the member hears, and that other members may not.
	PoorlyHeard() []wire.Hearing
}

// A scanner answers the first round of an overview. It reads the table a few locks at a time, so a large table delays no
// caller for long. It changes no request, and does nothing while nobody asks.
//
// Its invariant is that a scan reads each lock that is in use throughout exactly once. The table fills a gap with its last
// lock, so a scan goes from the end to the start, and marks the locks that it has read.
type scanner struct {
	*env
	table  *table
	cycles *cycleLog

	queue  []*scan // The first scan of queue is running.
	unread int     // The running scan has read every lock from this index on.
	number uint16  // number is the mark of the running scan. It is never zero.
}

// A scan is one pass over the table, for all who ask about its prefix until it ends.
type scan struct {
	tally
	replies []func(queries.Answer)
}

// start has reply called with the summary for a prefix, perhaps during the call. It returns false if too many scans wait.
func (s *scanner) start(prefix string, reply func(queries.Answer)) bool {
	if i := slices.IndexFunc(s.queue, func(other *scan) bool { return other.prefix == prefix }); i >= 0 {
		s.queue[i].replies = append(s.queue[i].replies, reply)
		return true
	}
	if len(s.queue) == maxScans {
		return false
	}
	if s.queue = append(s.queue, &scan{newTally(prefix), []func(queries.Answer){reply}}); len(s.queue) == 1 {
		s.rewind()
		s.step()
	}
	return true
}

func (s *scanner) rewind() { s.unread, s.number = len(s.table.all), max(s.number+1, 1) }

func (s *scanner) step() {
	running := s.queue[0]
	end := min(s.unread, len(s.table.all))
	s.unread = max(end-scanStep, 0)
	for _, l := range s.table.all[s.unread:end] {
		if l.scanned != s.number {
			l.scanned = s.number
			running.add(l)
		}
	}
	finished := s.unread == 0
	if finished {
		s.queue = slices.Delete(s.queue, 0, 1)
		s.rewind()
	}
	if len(s.queue) > 0 {
		s.timers.Start(s.now+scanPause, s.step)
	}
	if finished {
		answer := running.answer(s.env, s.cycles)
		for _, reply := range running.replies {
			reply(answer)
		}
	}
}

// entries yields each ticket of a lock that stands for a hold or a wait, with its state. The holders come first.
func (l *lock) entries() iter.Seq2[*ticket, EntryState] {
	return func(yield func(*ticket, EntryState) bool) {
		_, role, _ := ParseKey(l.key)
		for t := l.holders.first; t != nil; t = t.next {
			// Every request that waits anywhere in a semaphore has a ticket at its gate.
			if state := t.entryState(); (state != Waits || role == Gate) && !yield(t, state) {
				return
			}
		}
		for t := l.waiters.first; t != nil && (role == Plain || role == Gate) && yield(t, Waits); {
			t = t.next
		}
	}
}
