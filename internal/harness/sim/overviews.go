package sim

import (
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
)

// overview has a member sum up the cluster, which must disturb nothing.
func (p *process) overview() {
	if p.guest != nil {
		return
	}
	p.stepLocks(func() {
		began, view := p.w.now, p.locks.View()
		p.locks.Overview("", func(o *locks.Overview) {
			if view != nil && p.locks.View() == view && !o.Truncated && o.Silent == nil {
				p.checkOverview(o, began)
			}
		})
	})
}

// checkOverview checks a complete overview that was gathered within one view. It must list the name of each hold that has
// lasted throughout.
func (p *process) checkOverview(o *locks.Overview, began time.Duration) {
	p.w.Marks.Hit("sim: an overview is complete")
	for _, n := range p.w.nodes {
		if n.proc == nil || n.proc.locks.View() == nil || n.proc.locks.View().ViewID != p.locks.View().ViewID {
			continue
		}
		for _, c := range n.proc.calls {
			heldThroughout := c.State() == locks.Held && c.granted < began && c.valid()
			listed := slices.ContainsFunc(o.Subjects, func(f locks.From[locks.SubjectItem]) bool { return f.Item.Name == c.names()[0] })
			if heldThroughout && !listed {
				p.w.fail("overview", "the overview of %s lacks that %s holds %v", p.name, n.name, c)
			}
		}
	}
}
