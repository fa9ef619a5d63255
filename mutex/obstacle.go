package mutex

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
)

// queryAhead is how long before its deadline a wait asks who blocks it, so that the answer is ready for its error.
const queryAhead = 500 * time.Millisecond

// await waits until the request stops waiting or ctx ends. If ctx reached its deadline, await may return a description
// of who blocked the request.
func (h *Hold) await(ctx context.Context, spec *locks.Spec) (obstacle string) {
	var queryDue <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		timer := time.NewTimer(left - min(left/2, queryAhead))
		defer timer.Stop()
		queryDue = timer.C
	}
	select {
	case <-h.woken:
		return ""
	case <-ctx.Done():
		return ""
	case <-queryDue:
		return h.awaitAndQuery(ctx, spec)
	}
}

func (h *Hold) awaitAndQuery(ctx context.Context, spec *locks.Spec) (obstacle string) {
	awaited := func() string {
		h.node.d.Enter()
		defer h.node.d.Exit()
		return cmp.Or(h.request.Awaited(), spec.Name)
	}
	name := awaited()
	query := h.node.d.QueryObstacles(name, spec.Limit > 0)
	if query != nil {
		defer query.Stop()
		deadline, _ := ctx.Deadline()
		select {
		case <-h.woken:
			return ""
		case <-ctx.Done():
		case <-time.After(time.Until(deadline) / 2):
			query.Inspect()
		}
	}
	select {
	case <-h.woken:
		return ""
	case <-ctx.Done():
	}
	if query == nil || awaited() != name {
		return ""
	}
	return describe(query.Obstacles())
}

// describe names the oldest of some requests, and counts the others. They come from a report of the given age.
func describe(obstacles []locks.Entry, age time.Duration) string {
	if len(obstacles) == 0 {
		return ""
	}
	oldest := obstacles[len(obstacles)-1]
	verb := oldest.State.String()
	switch {
	case oldest.State == locks.Blocks:
		verb = "lost but not unlocked, and so kept"
	case oldest.State == locks.Holds && oldest.Mode == algo.Shared:
		verb = "read"
	}
	node, _ := oldest.Who()
	text := fmt.Sprintf("%s by %q for %v", verb, node, (oldest.For + age).Round(time.Millisecond))
	if oldest.Note != "" {
		text += fmt.Sprintf(" with the note %q", oldest.Note)
	}
	if others := len(obstacles) - 1; others > 0 {
		text += fmt.Sprintf(", and by %d more", others)
	}
	return text
}
