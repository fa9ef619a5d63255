package driver

import (
	"context"
	"errors"
	"time"

	"github.com/peerlock/peerlock/internal/core/history"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

// A timedAnswer is a locks.Observer that notes when a query was done.
type timedAnswer struct {
	node *Node
	done answered
	at   wire.Time
}

func (a *timedAnswer) Changed() {
	a.at = a.node.Time
	a.done.Changed()
}

// History collects the cluster's notable events, and returns the report with its age. If ctx ends first, the report has the
// answers so far. There is a report even with an error.
func (n *Node) History(ctx context.Context, f history.Filter) (report *locks.Report, age time.Duration, err error) {
	answer := &timedAnswer{node: n, done: make(answered)}
	query := &locks.Query{Observer: answer}
	n.Enter()
	n.Locks.History(query, f, locks.InspectTimeout)
	n.Exit()
	select {
	case <-answer.done:
	case <-ctx.Done():
	case <-n.stopped:
	}
	n.Enter()
	report = n.Locks.EndQuery(query)
	n.Exit()
	switch {
	case !report.Alone:
	case n.Closing():
		err = ErrClosed
	case report.Denial != "":
		err = errors.New(report.Denial)
	default:
		err = n.NoQuorum()
	}
	return report, n.Now() - answer.at, err
}
