package dashboard

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// maxPolls is how many different polls may be running or fresh at once. It bounds what any number of pages cost.
	maxPolls = 8
	// pollTimeout is longer than a node waits for silent members.
	pollTimeout = 4 * time.Second
)

var errBusy = errors.New("too many different searches are open at once; trying again")

// A poller lets all pages that ask the same question share one poll. It polls only when asked, and keeps each result or
// error for a short time.
type poller[K comparable, V any] struct {
	fresh time.Duration // fresh is for how long a result is kept.
	read  func(context.Context, K) (V, error)

	mu    sync.Mutex
	polls map[K]*poll[V]
}

type poll[V any] struct {
	done  chan struct{} // done is closed once value and err are set.
	value V
	err   error
}

func newPoller[K comparable, V any](fresh time.Duration, read func(context.Context, K) (V, error)) *poller[K, V] {
	return &poller[K, V]{fresh: fresh, read: read, polls: map[K]*poll[V]{}}
}

// get returns the result for a key. The value is shared, and must not be changed.
func (p *poller[K, V]) get(ctx context.Context, key K) (value V, err error) {
	shared := p.join(key)
	if shared == nil {
		return value, errBusy
	}
	select {
	case <-shared.done:
		return shared.value, shared.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

// join returns the poll for a key, which it starts if there is none. It returns nil if there are too many.
func (p *poller[K, V]) join(key K) *poll[V] {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.polls[key] == nil && len(p.polls) < maxPolls {
		p.polls[key] = &poll[V]{done: make(chan struct{})}
		go p.run(key, p.polls[key])
	}
	return p.polls[key]
}

// run does not use the context of a request, because other pages may wait for the result.
func (p *poller[K, V]) run(key K, shared *poll[V]) {
	ctx, cancel := context.WithTimeout(context.Background(), pollTimeout)
	defer cancel()
	shared.value, shared.err = p.read(ctx, key)
	time.AfterFunc(p.fresh, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.polls, key)
	})
	close(shared.done)
}
