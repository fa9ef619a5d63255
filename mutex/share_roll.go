package mutex

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
)

const rollSuffix = "/sharers"

// A watch reports the whole roll to each caller at each change. So the callers on a long roll pause after each
// report, for a time in line with its length, and take in the changes of that time together.
const (
	longRoll     = 32
	pausePerNote = time.Millisecond
)

// A roll is one caller's use of the lock through which the callers of a Share find each other. It watches the notes
// of all the readers, and holds a read lock for each note of its own.
type roll struct {
	news  latest[*locks.Report] // The reports that no member is missing from.
	own   latest[[]string]      // The notes that are to replace the caller's own.
	ended chan error            // It gets nil if a hold is lost, and otherwise why the roll cannot be used.

	node    *Node
	share   string
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// A latest is a channel that keeps only the newest value. It has one sender.
type latest[T any] chan T

func (l latest[T]) put(value T) {
	select {
	case <-l:
	default:
	}
	l <- value
}

// openRoll returns a roll that must be closed. It ends when ctx does, or when the node closes.
func openRoll(ctx context.Context, n *Node, share string) *roll {
	ctx, cancel := context.WithCancel(ctx)
	r := &roll{
		news: make(latest[*locks.Report], 1), own: make(latest[[]string], 1), ended: make(chan error, 2),
		node: n, share: share, cancel: cancel,
	}
	r.running.Go(func() { r.ended <- lockError(share, r.follow(ctx)) })
	r.running.Go(func() { r.ended <- r.keep(ctx) })
	return r
}

// close takes the caller's notes off the roll.
func (r *roll) close() {
	r.cancel()
	r.running.Wait()
}

// follow passes on each change of the roll, until it fails.
func (r *roll) follow(ctx context.Context) error {
	w := r.node.d.Watch(r.share + rollSuffix)
	defer func() { w.Stop() }()
	var last *locks.Report
	for {
		report, _, err := w.Next(ctx)
		switch {
		case err != nil:
			return err
		case report.Alone, len(report.Silent) > 0:
			continue
		case last != nil && last.Cut == report.Cut && slices.Equal(notesIn(last), notesIn(report)):
			continue
		}
		last = report
		r.news.put(report)
		if notes := len(report.Entries); notes > longRoll {
			w.Stop()
			select {
			case <-time.After(min(time.Duration(notes)*pausePerNote, r.node.Status().Lease/4)):
			case <-ctx.Done():
			}
			w = r.node.d.Watch(r.share + rollSuffix)
		}
	}
}

func notesIn(report *locks.Report) []string {
	notes := make([]string, len(report.Entries))
	for i, e := range report.Entries {
		notes[i] = e.Note
	}
	return notes
}

// keep holds the lock once for each of the caller's notes. It unlocks the old holds only when it has all of the new ones,
// so the roll always has a whole record of the caller.
func (r *roll) keep(ctx context.Context) error {
	// The loss of any hold ends ctx, and so also a wait for the next hold.
	ctx, lose := context.WithCancel(ctx)
	defer lose()
	var unlocks []func()
	unlockFirst := func(n int) {
		for _, unlock := range unlocks[:n] {
			unlock()
		}
		unlocks = unlocks[n:]
	}
	defer func() { unlockFirst(len(unlocks)) }()

	for {
		var notes []string
		select {
		case notes = <-r.own:
		case <-ctx.Done():
			return nil
		}
		old := len(unlocks)
		for _, note := range notes {
			h, err := r.node.RLock(WithNote(ctx, note), r.share+rollSuffix)
			if err != nil && ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
			stop := context.AfterFunc(h.Context(), lose)
			unlocks = append(unlocks, func() {
				stop()
				_ = h.Unlock() // It guards nothing, so its loss is no error.
			})
		}
		unlockFirst(old)
	}
}
