package mutex

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/shell/driver"
)

const (
	// queryAhead is how long before its deadline a wait asks who blocks it, so that the answer is ready for its error.
	queryAhead = 500 * time.Millisecond
	// obstacleMaxAge is how long one answer serves the waits for a name.
	obstacleMaxAge = queryAhead / 2
	// refusalTimeout is how long a try that was refused waits to learn who has the name. The members may be far away, so it
	// also waits for twice as long as the refusal took.
	refusalTimeout = 100 * time.Millisecond
)

// await waits until the request stops waiting or ctx ends. If ctx reached its deadline, await may return who blocked the
// request.
func (h *Hold) await(ctx context.Context, spec *locks.Spec) *driver.Obstacle {
	var queryDue <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		timer := time.NewTimer(left - min(left/2, queryAhead))
		defer timer.Stop()
		queryDue = timer.C
	}
	select {
	case <-h.woken:
		return nil
	case <-ctx.Done():
		if queryDue == nil {
			return nil
		}
		return h.node.d.KnownObstacle(h.awaited(spec), spec.Limit > 0) // In a crowd, this goroutine may run too late to ask.
	case <-queryDue:
		return h.awaitAndQuery(ctx, spec)
	}
}

// awaited returns the name that the request waits for.
func (h *Hold) awaited(spec *locks.Spec) string {
	if spec.Names == nil {
		return spec.Name
	}
	h.node.d.Enter()
	defer h.node.d.Exit()
	return cmp.Or(h.request.Awaited(), spec.Name)
}

func (h *Hold) awaitAndQuery(ctx context.Context, spec *locks.Spec) *driver.Obstacle {
	query := h.node.d.QueryObstacles(h.awaited(spec), spec.Limit > 0, true)
	var inspectionDue <-chan time.Time
	if deadline, _ := ctx.Deadline(); query != nil {
		inspectionDue = time.After(time.Until(deadline) / 2)
	}
	for waiting := true; waiting; {
		select {
		case <-inspectionDue:
			query.Inspect(obstacleMaxAge)
		case <-h.woken:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
	}
	if query == nil {
		return nil
	}
	return query.Stop()
}

// whoRefused returns who has a name, or nil if that is not known in time. A try for the name has been refused after the
// given time.
func (n *Node) whoRefused(ctx context.Context, name string, semaphore bool, took time.Duration) *driver.Obstacle {
	query := n.d.QueryObstacles(name, semaphore, false)
	if query == nil {
		return nil
	}
	if answered := query.Inspect(0); answered != nil {
		select {
		case <-answered:
		case <-ctx.Done():
		case <-time.After(refusalTimeout + min(2*took, locks.InspectTimeout)):
		}
	}
	return query.Stop()
}

// describe names an obstacle, and counts the others.
func describe(o *driver.Obstacle) string {
	verb := o.State.String()
	switch {
	case o.State == locks.Blocks:
		verb = "lost but not unlocked, and so kept"
	case o.State == locks.Holds && o.Mode == algo.Shared:
		verb = "read"
	}
	node, _ := o.Who()
	text := fmt.Sprintf("%s by %q for %v", verb, node, (o.For + o.Age).Round(time.Millisecond))
	if o.Note != "" {
		text += fmt.Sprintf(" with the note %q", o.Note)
	}
	if o.Others > 0 {
		text += fmt.Sprintf(", and by %d more", o.Others)
	}
	return text
}
