package kubernetes

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// A search waits for half the time that it has lasted before it lists again. These constants bound that wait.
	shortestGap = time.Second
	longestGap  = 30 * time.Second

	// searchIdle is the time without calls after which a new search begins. A guest with no host calls every two
	// seconds.
	searchIdle = 10 * time.Second
)

// A search limits how often a caller that only looks for peers lists the pods. Between lists it repeats the last
// answer.
//
// A guest keeps calling while it has no host, so many guests would otherwise overload the API server whenever the
// members are down. A stale answer can only delay such a caller. A member's Roster never gets a stale answer.
type search struct {
	now   func() time.Time
	began time.Time // began is the time of this search's first call.
	last  time.Time // last is when the latest call returned.
	due   time.Time // due is when the next list may be made.

	addrs []string
	err   error
}

func (s *search) answer(ctx context.Context, list func(context.Context) ([]string, error)) ([]string, error) {
	now := s.now()
	if now.Sub(s.last) > searchIdle {
		s.began, s.due = now, now
	}
	if !now.Before(s.due) {
		addrs, err := list(ctx)
		if errors.Is(err, context.Canceled) { // Do not cache this error: other nodes may share the function.
			return nil, err
		}
		gap := min(max(now.Sub(s.began)/2, shortestGap), longestGap)
		s.addrs, s.err, s.due = addrs, err, s.now().Add(gap+rand.N(gap/10))
	}
	s.last = s.now()
	return slices.Clone(s.addrs), s.err
}
