package kubernetes

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// A search lists again after half the time that it has lasted, within these bounds.
	shortestGap = time.Second
	longestGap  = 30 * time.Second

	// searchEnds is the silence after which a call begins a new search. A guest with no host calls every two seconds.
	searchEnds = 10 * time.Second
)

// A search spaces out the lists of a caller that only looks for peers, and repeats the last answer in between. A guest
// calls for as long as it has no host, so without this a crowd of guests would load the API server whenever the members
// are down. An old answer can only delay such a caller. A member's Roster never gets one.
type search struct {
	now   func() time.Time
	began time.Time // When the first call of this search came.
	last  time.Time // When the latest call returned.
	due   time.Time // When the next list may be made.

	addrs []string
	err   error
}

func (s *search) answer(ctx context.Context, list func(context.Context) ([]string, error)) ([]string, error) {
	now := s.now()
	if now.Sub(s.last) > searchEnds {
		s.began, s.due = now, now
	}
	if !now.Before(s.due) {
		addrs, err := list(ctx)
		if errors.Is(err, context.Canceled) { // That is no answer for other nodes that share the function.
			return nil, err
		}
		gap := min(max(now.Sub(s.began)/2, shortestGap), longestGap)
		s.addrs, s.err, s.due = addrs, err, s.now().Add(gap+rand.N(gap/10))
	}
	s.last = s.now()
	return slices.Clone(s.addrs), s.err
}
