package mutex

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/core/shares"
)

const registrySuffix = shares.RegistrySuffix

// A watch sends the whole registry to each caller at each change. To bound that cost, a caller in a large registry
// stops watching for a moment after each report. The pause grows with the number of notes. The next report covers
// all changes that were made during the pause.
const (
	largeRegistry = 32
	pausePerNote  = time.Millisecond
)

// A registry is one caller's access to the lock through which the callers of a Share find each other. It watches the
// notes of all readers of that lock. It also holds the lock for reading, once for each of the caller's own notes.
type registry struct {
	reports latest[*locks.Report] // reports delivers each report to which all members have contributed.
	own     latest[[]string]      // own takes the notes that are to replace the caller's present ones.
	ended   chan error            // ended delivers nil if a hold is lost, or an error if the registry cannot be used.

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

// openRegistry starts to watch the registry of a share, until ctx ends or the node closes. The result must be closed.
func openRegistry(ctx context.Context, n *Node, share string) *registry {
	ctx, cancel := context.WithCancel(ctx)
	r := &registry{
		reports: make(latest[*locks.Report], 1), own: make(latest[[]string], 1), ended: make(chan error, 2),
		node: n, share: share, cancel: cancel,
	}
	r.running.Go(func() { r.ended <- lockError(share, r.watch(ctx)) })
	r.running.Go(func() { r.ended <- r.publish(ctx) })
	return r
}

// close stops the watch, and removes the caller's notes from the registry.
func (r *registry) close() {
	r.cancel()
	r.running.Wait()
}

// watch delivers a report each time that the notes change. It returns when ctx ends or the node closes.
func (r *registry) watch(ctx context.Context) error {
	w := r.node.d.Watch(r.share + registrySuffix)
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
		r.reports.put(report)
		if notes := len(report.Entries); notes > largeRegistry {
			w.Stop()
			select {
			case <-time.After(min(time.Duration(notes)*pausePerNote, r.node.Status().Lease/4)):
			case <-ctx.Done():
			}
			w = r.node.d.Watch(r.share + registrySuffix)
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

// publish holds the lock once for each of the caller's notes. It releases the old holds only when it has all of the new
// ones, so the registry always has a complete record of the caller.
func (r *registry) publish(ctx context.Context) error {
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
			h, err := r.node.RLock(WithNote(ctx, note), r.share+registrySuffix)
			if err != nil && ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
			stop := context.AfterFunc(h.Context(), lose)
			unlocks = append(unlocks, func() {
				stop()
				_ = h.Unlock() // The hold only carries a note, so it does not matter if it was lost.
			})
		}
		unlockFirst(old)
	}
}
