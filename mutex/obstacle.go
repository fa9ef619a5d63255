package mutex

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
)

// peekAhead is how long before its deadline a wait asks who is in its way, so that its error need not wait for that.
const peekAhead = 500 * time.Millisecond

// await waits until the request has moved on or ctx has ended. If that was by its deadline, it may return who held the name.
func (h *Hold) await(ctx context.Context, spec *locks.Spec) (obstacle string) {
	var peek <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok && spec.Limit == 0 {
		left := time.Until(deadline)
		timer := time.NewTimer(left - min(left/2, peekAhead))
		defer timer.Stop()
		peek = timer.C
	}
	select {
	case <-h.woken:
		return ""
	case <-ctx.Done():
		return ""
	case <-peek:
		return h.awaitAndPeek(ctx, spec.Name)
	}
}

func (h *Hold) awaitAndPeek(ctx context.Context, name string) (obstacle string) {
	awaited := func() string {
		h.node.d.Enter()
		defer h.node.d.Exit()
		return cmp.Or(h.request.Awaited(), name)
	}
	name = awaited()
	w := h.node.d.Peek(name)
	if w != nil {
		defer w.Stop()
	}
	select {
	case <-h.woken:
		return ""
	case <-ctx.Done():
	}
	if w == nil || awaited() != name {
		return ""
	}
	report, age := w.Latest()
	if report == nil || len(report.Entries) == 0 {
		return ""
	}
	oldest := report.Entries[len(report.Entries)-1]
	node, _ := oldest.Who()
	obstacle = fmt.Sprintf("by %q for %v", node, (oldest.For + age).Round(time.Millisecond))
	if oldest.Note != "" {
		obstacle += fmt.Sprintf(" with the note %q", oldest.Note)
	}
	switch others := len(report.Entries) - 1; {
	case oldest.Mode == algo.Exclusive:
		return "held " + obstacle
	case others > 0:
		return fmt.Sprintf("read %s, and by %d more", obstacle, others)
	}
	return "read " + obstacle
}
