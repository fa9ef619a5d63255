package languages

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A message is one line from a seller. The times are by procs.Now, which every process can read.
//
//	read FENCE NOW REMAINING   asks for the next ticket. NOW was read before the hold's remaining time.
//	sell FENCE NOW TICKET      sells it. NOW was read before the seller found its hold valid.
//	done FENCE NOW 0           says that the seller is about to unlock.
type message struct {
	seller, verb string
	fence        int64
	now          time.Duration
	value        int64
}

// A span is the time for which a seller was told that it had the lock to itself.
type span struct {
	seller      string
	fence       int64
	from, until time.Duration
}

// A ledger is a store that checks fences. That alone keeps a paused seller from selling a ticket twice, so the ledger also
// checks the lock itself: no two spans overlap.
type ledger struct {
	mu      sync.Mutex
	highest int64
	sales   []message
	refused int
	spans   map[int64]span
}

// apply handles a message, and returns the number of the next ticket.
func (l *ledger) apply(m message) (next int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.spans[m.fence]
	switch l.highest = max(l.highest, m.fence); m.verb {
	case "read":
		s = span{m.seller, m.fence, m.now, m.now + time.Duration(m.value)}
	case "sell":
		if s.until = max(s.until, m.now); m.fence < l.highest {
			l.refused++
		} else {
			l.sales = append(l.sales, m)
		}
	case "done":
		s.until = min(s.until, m.now)
	}
	l.spans[m.fence] = s
	return len(l.sales)
}

// soldAfter reports whether a ticket has been sold under a fence above the given one.
func (l *ledger) soldAfter(fence int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.sales) > 0 && l.sales[len(l.sales)-1].fence > fence
}

func (l *ledger) check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, sale := range l.sales {
		if sale.value != int64(i) {
			return fmt.Errorf("%s sold ticket %d twice, as sale %d", sale.seller, sale.value, i)
		}
	}
	spans := slices.SortedFunc(maps.Values(l.spans), func(a, b span) int { return cmp.Compare(a.fence, b.fence) })
	for i := 1; i < len(spans); i++ {
		if spans[i].from < spans[i-1].until {
			return fmt.Errorf("two sellers had the lock: %+v and %+v", spans[i-1], spans[i])
		}
	}
	return nil
}

func TestTheLedgerFindsEachFault(t *testing.T) {
	for want, messages := range map[string][]message{
		"twice":       {{"a", "read", 1, 0, 9}, {"b", "read", 1, 0, 9}, {"a", "sell", 1, 1, 0}, {"b", "sell", 1, 1, 0}},
		"two sellers": {{"a", "read", 1, 0, 9}, {"b", "read", 2, 8, 9}},
		"had the":     {{"a", "read", 1, 0, 5}, {"b", "read", 2, 8, 9}, {"a", "sell", 1, 9, 0}},
	} {
		l := ledger{spans: map[int64]span{}}
		for _, m := range messages {
			l.apply(m)
		}
		require.ErrorContains(t, l.check(), want)
	}
}
