package membership

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/peerlock/peerlock/internal/wire"
)

// memory is what the node remembers of earlier views: the list of seeds, the lease and a floor for fences. If the
// node has a DataDir, memory asks for writes until the disk has the same. Nothing blocks while it waits.
type memory struct {
	*env
	state wire.State
	saved wire.Memory // What the last write that succeeded has stored.

	changed bool        // The state differs from the last one that was handed over for writing.
	writing *wire.State // The write that is under way, or nil.
	began   wire.Time   // When the latest write began.
	err     error       // Why the last write failed, or nil.
}

var errDiskHangs = errors.New("a write has not ended")

// newMemory starts from what DataDir has, which may be nil.
func newMemory(e *env, saved *wire.State) memory {
	m := memory{env: e, state: wire.State{Name: e.cfg.Name}, changed: true, began: longAgo}
	if saved != nil {
		m.state.Memory, m.state.Addrs, m.saved = saved.Memory, saved.Addrs, saved.Memory
		m.changed = saved.Name != e.cfg.Name
	}
	return m
}

func (m *memory) touch() { m.changed, m.dirty = true, true }

// rememberView takes the lease and the fences from a view that was chosen.
func (m *memory) rememberView(v *wire.View) {
	if m.state.Lease != v.Wait {
		m.state.Lease = v.Wait
		m.touch()
	}
	m.reserve(v.Reserved, 0)
	m.reserve(fullFloor(v, v.Base), headroom(v)/2)
}

// rememberSeeds takes the list from a view, with the addresses of the other seeds.
func (m *memory) rememberSeeds(v *wire.View) {
	if m.state.Seeds.Same(v.Seeds) && m.state.Seeds.Generation != 0 && !m.seedMoved(v) {
		return
	}
	m.state.Seeds, m.state.Addrs = v.Seeds, nil
	for _, member := range v.Members {
		if v.Seeds.Has(member.Name) && member.Name != m.cfg.Name {
			m.state.Addrs = append(m.state.Addrs, member.Addr)
		}
	}
	m.touch()
}

func (m *memory) seedMoved(v *wire.View) bool {
	return slices.ContainsFunc(v.Members, func(member wire.Member) bool {
		return v.Seeds.Has(member.Name) && member.Name != m.cfg.Name && !slices.Contains(m.state.Addrs, member.Addr)
	})
}

// rememberVote takes note of a vote for a first view. The cluster may be founded without this node ever hearing of
// it, so a seed that has no list keeps the one that it voted for, and no later cluster may reuse the view's fences.
func (m *memory) rememberVote(v *wire.View) {
	if l := m.state.Seeds; !l.Chosen() && !l.Migrated() && v.Seeds.Has(m.cfg.Name) {
		m.state.Seeds = v.Seeds
		m.state.Seeds.Version = 0
		m.touch()
	}
	m.reserve(v.Reserved, 0)
}

// reserve raises the floor to the given one, unless it is within slack of that already.
func (m *memory) reserve(floor, slack int64) {
	if m.state.Floor < floor-slack {
		m.state.Floor = floor
		m.touch()
	}
}

// review starts a write if one is needed. After a failure it waits a little.
func (m *memory) review() {
	switch {
	case !m.cfg.Disk:
		m.saved, m.changed = m.state.Memory, false
	case m.writing != nil:
		if m.err == nil && m.await(m.began+max(m.timing.lease(), 2*time.Second)) {
			m.fail(errDiskHangs)
		}
	case m.changed && (m.err == nil || m.await(m.began+m.timing.shortWait())):
		state := m.state
		m.writing, m.began, m.changed = &state, m.now, false
		m.out.Save = m.writing
		m.review()
	}
}

// onSaved takes the outcome of the write that was under way.
func (m *memory) onSaved(err error) {
	if m.writing == nil {
		return
	}
	if err == nil {
		m.saved, m.err = m.writing.Memory, nil
	} else {
		m.cfg.Marks.Hit("membership: a write failed")
		m.changed = true
		m.fail(err)
	}
	m.writing, m.dirty = nil, true
}

func (m *memory) fail(err error) {
	if m.err == nil {
		m.emit(wire.Trouble, diskProblem(err))
	}
	m.err = err
}

func (m *memory) diskState() wire.DiskState {
	switch {
	case m.err != nil:
		return wire.CannotSave
	case m.cfg.Disk && (m.changed || m.writing != nil):
		return wire.Saving
	}
	return wire.Saved
}

// covers reports whether the node would know of a view's cluster and of its lease after a restart. Until then it
// does not count as a seed, since it might found another cluster too soon.
func (m *memory) covers(v *wire.View) bool {
	kept := m.saved
	if !m.cfg.Disk {
		kept = m.state.Memory
	}
	return kept.Seeds.Chosen() && kept.Seeds.Generation == v.Seeds.Generation && kept.Lease >= v.Lease
}

func diskProblem(err error) string {
	return fmt.Sprintf("cannot save to DataDir (%v), so this node can found no cluster and may not count as a seed; free or repair the disk", err)
}
