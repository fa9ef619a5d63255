package driver

import (
	"context"
	"errors"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
)

// A Watch follows the holders of a lock. It keeps only the latest report.
type Watch struct {
	Updated background.Signal // Updated is notified at each report.

	node  *Node
	query locks.Query
	at    wire.Time // at is when the latest report was made.
}

// Watch starts a watch, which must be stopped.
func (n *Node) Watch(name string) *Watch {
	n.Enter()
	defer n.Exit()
	return n.watch(name)
}

func (n *Node) watch(name string) *Watch {
	w := &Watch{Updated: background.NewSignal(), node: n}
	w.query.Observer = w
	n.Locks.Watch(&w.query, name)
	return w
}

// Changed implements locks.Observer.
func (w *Watch) Changed() {
	w.at = w.node.Time
	w.Updated.Notify()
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
	case <-w.Updated:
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

// Stop ends the watch. Latest then has a report, even if that only lists the silent members.
func (w *Watch) Stop() {
	w.node.Enter()
	defer w.node.Exit()
	w.node.Locks.EndQuery(&w.query)
}
