package driver

import (
	"context"
	"errors"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
)

// maxPeeks is how many names a node watches at a time for the sake of its errors.
const maxPeeks = 64

// A Watch follows the holders of a lock. It keeps only the latest report.
type Watch struct {
	News background.Bell // Rung at each report.

	node  *Node
	name  string
	query locks.Query
	at    wire.Time // When the report was made.
	users int
}

// Watch starts a watch, which must be stopped.
func (n *Node) Watch(name string) *Watch {
	n.Enter()
	defer n.Exit()
	return n.watch(name)
}

func (n *Node) watch(name string) *Watch {
	w := &Watch{News: background.NewBell(), node: n, name: name, users: 1}
	w.query.Observer = w
	n.Locks.Watch(&w.query, name)
	return w
}

// Peek is Watch for callers that will look only once, and so can share one. It returns nil if there are too many.
func (n *Node) Peek(name string) *Watch {
	n.Enter()
	defer n.Exit()
	if w := n.peeks[name]; w != nil {
		w.users++
	} else if len(n.peeks) < maxPeeks {
		n.peeks[name] = n.watch(name)
	}
	return n.peeks[name]
}

// Changed is called from inside the machine.
func (w *Watch) Changed() {
	w.at = w.node.Time
	w.News.Ring()
}

// Latest returns the latest report or nil, and how old it is.
func (w *Watch) Latest() (*locks.Report, time.Duration) {
	w.node.Enter()
	defer w.node.Exit()
	return w.query.Report(), w.node.Time - w.at
}

// Next waits for a report that it has not returned before.
func (w *Watch) Next(ctx context.Context) (*locks.Report, time.Duration, error) {
	select {
	case <-w.News:
	case <-ctx.Done():
	case <-w.node.closing:
	}
	switch report, age := w.Latest(); {
	case w.node.Closing():
		return nil, 0, ErrClosed
	case ctx.Err() != nil:
		return nil, 0, ctx.Err()
	case report.Denial != "":
		return nil, 0, errors.New(report.Denial)
	default:
		return report, age, nil
	}
}

// Stop ends the watch. Unless others share it, Latest then has a report, if only of who is silent.
func (w *Watch) Stop() {
	n := w.node
	n.Enter()
	defer n.Exit()
	if w.users--; w.users > 0 {
		return
	}
	if n.Locks.Conclude(&w.query); n.peeks[w.name] == w {
		delete(n.peeks, w.name)
	}
}
