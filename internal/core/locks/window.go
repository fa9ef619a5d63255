package locks

import (
	"container/list"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

// A window runs from the call of a try that wins. The winner keeps the name until its end, which refuses
// the tries that are answered by then. For those that are answered later, nodes remember each name's
// last window, and refuse a try that was made before its end:
//
//   - The winner tells every member of the end before it frees the name.
//   - Every node passes that on ahead of its own messages about the name, and ahead of all in a new
//     view. So whichever way the name takes to its next holder, the news is there first.
//   - The winner also tells them of the start. If a view comes and it says no more, it is gone, and
//     its window has ended with the old view at the latest.
//
// The messages carry durations. Their delay makes an end seem later, so it may refuse a try, but admits none.

// maxWindows is of how many names a node remembers the last window. It forgets the oldest news first.
const maxWindows = 4096

// A bulletin tells a member of a window.
type bulletin struct {
	key   string
	fence int64 // The winner's.
	ended bool
	span  time.Duration // Until its end, or since.
}

// A window is what a node knows of a name's last one. The winners' fences tell windows apart, and order them.
type window struct {
	key    string
	ended  notice   // The last that is known to have ended,
	told   algo.Set // and the members that know of it, in this view.
	opened notice   // The last that another member has opened. It counts only while it is the later one.
}

// A notice says when a window ends. The zero value is none.
type notice struct {
	fence int64
	end   wire.Time
}

type windows struct {
	byKey map[string]*list.Element
	news  list.List // Of *window, oldest first.
}

func (ws *windows) find(key string) *window {
	if e := ws.byKey[key]; e != nil {
		return e.Value.(*window)
	}
	return nil
}

// check reports a broken invariant.
func (ws *windows) check(now wire.Time) error {
	if n := len(ws.byKey); n != ws.news.Len() || n > maxWindows {
		return fmt.Errorf("%d windows are known by key, and %d by age", n, ws.news.Len())
	}
	for e := ws.news.Front(); e != nil; e = e.Next() {
		if w := e.Value.(*window); ws.byKey[w.key] != e || w.ended.end > now {
			return fmt.Errorf("the window of %q is misfiled, or has ended in the future", w.key)
		}
	}
	return nil
}

// touch returns the window of a key, of which there is news.
func (ws *windows) touch(key string) *window {
	if e := ws.byKey[key]; e != nil {
		ws.news.MoveToBack(e)
	} else {
		ws.byKey[key] = ws.news.PushBack(&window{key: key})
	}
	if ws.news.Len() > maxWindows {
		delete(ws.byKey, ws.news.Remove(ws.news.Front()).(*window).key)
	}
	return ws.find(key)
}

func (w *window) learnEnd(n notice) {
	switch {
	case n.fence > w.ended.fence:
		w.ended, w.told = n, 0
	case n.fence == w.ended.fence: // Neither is too early, so the earlier is the better.
		w.ended.end = min(w.ended.end, n.end)
	}
}

// covers reports whether a try made at that time was made before the window's end.
func (w *window) covers(call wire.Time) bool {
	return w != nil && (call < w.ended.end || w.opened.fence > w.ended.fence && call < w.opened.end)
}

// late reports whether r is a try with a window that was made before the end of another.
func (m *Machine) late(r *Request) bool {
	return r.more != nil && r.more.window > 0 && m.windows.find(lockKey(r.name)).covers(r.since)
}

// openWindow starts the window of a request that has just been granted.
func (m *Machine) openWindow(r *Request) {
	if x := r.more; m.now < x.windowEnd {
		x.windowTimer = m.timers.Start(x.windowEnd, func() { m.endWindow(r) })
		m.tellOpen(r)
	} else {
		m.cfg.Marks.Hit("locks: a window is over before its grant")
		m.endWindow(r)
	}
}

// windowIsOpen reports whether r has a window whose end has yet to be told.
func (r *Request) windowIsOpen() bool { return r.more != nil && r.more.windowTimer != nil }

func (m *Machine) tellOpen(r *Request) {
	for member := range m.peers().All() {
		m.sendBulletin(member, bulletin{key: lockKey(r.name), fence: r.fence, span: r.more.windowEnd - m.now})
	}
}

// endWindow tells every member that the window of r has ended, now if not before.
func (m *Machine) endWindow(r *Request) {
	x := r.more
	m.timers.Stop(x.windowTimer)
	x.windowTimer = nil
	w := m.windows.touch(lockKey(r.name))
	w.learnEnd(notice{r.fence, min(x.windowEnd, m.now)})
	for member := range m.peers().All() {
		m.tellEnd(member, w)
	}
}

// tellEnd tells a member of the end of w, unless it knows, or there is none.
func (m *Machine) tellEnd(to int, w *window) {
	if w != nil && w.ended.fence != 0 && !w.told.Has(to) {
		w.told = w.told.With(to)
		m.sendBulletin(to, bulletin{key: w.key, fence: w.ended.fence, ended: true, span: m.now - w.ended.end})
	}
}

// retellWindows begins a view, since what was sent in the last may not have arrived.
func (m *Machine) retellWindows() {
	for e := m.windows.news.Front(); e != nil; e = e.Next() {
		w := e.Value.(*window)
		w.opened.end, w.told = min(w.opened.end, m.now), 0
		for member := range m.peers().All() {
			m.tellEnd(member, w)
		}
	}
	for _, l := range m.table.all {
		if t := l.holders.first; t != nil && t.request.windowIsOpen() {
			m.tellOpen(t.request)
		}
	}
}

func (m *Machine) onBulletin(from int, b bulletin) {
	w := m.windows.touch(b.key)
	if !b.ended {
		if b.fence >= w.opened.fence {
			w.opened = notice{b.fence, m.now + b.span}
		}
		return
	}
	w.learnEnd(notice{b.fence, m.now - b.span + b.span/50}) // The sender's clock may be the faster.
	if b.fence == w.ended.fence {
		w.told = w.told.With(from)
	}
	// A try that cannot win gives up its claim at once, or that could refuse a try of the next tick.
	if l := m.table.find(w.key); l != nil && l.waiters.first != nil && m.late(l.waiters.first.request) {
		m.cfg.Marks.Hit("locks: a try hears that it was made within a window")
		m.fail(l.waiters.first.request, Refused)
	}
}

// peers returns the other members of the view, if there is one.
func (m *Machine) peers() algo.Set {
	if m.view == nil {
		return 0
	}
	return m.view.Everyone().Without(m.self)
}
