package locks

import (
	"slices"

	"github.com/peerlock/peerlock/internal/wire"
)

// A ranking keeps the MaxRanked oldest of the subjects that it is offered. The zero value is empty.
type ranking struct {
	entries    []rankingEntry // entries begins with the oldest, and has each subject once.
	overflowed bool           // overflowed is true if an offer has been left out.
}

type rankingEntry struct {
	Subject
	since wire.Time
}

// offer takes constant time if the subject is too young, as most are.
func (r *ranking) offer(s Subject, since wire.Time) {
	if len(r.entries) == MaxRanked && since >= r.entries[MaxRanked-1].since {
		r.overflowed = true
		return
	}
	if i := slices.IndexFunc(r.entries, func(e rankingEntry) bool { return e.Subject == s }); i >= 0 {
		since = min(since, r.entries[i].since)
		r.entries = slices.Delete(r.entries, i, i+1)
	}
	if len(r.entries) == MaxRanked {
		r.entries, r.overflowed = r.entries[:MaxRanked-1], true
	}
	at := len(r.entries)
	for at > 0 && r.entries[at-1].since > since {
		at--
	}
	r.entries = slices.Insert(r.entries, at, rankingEntry{s, since})
}
