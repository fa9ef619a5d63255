package delivery

import (
	"fmt"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	maxEarlyBytes = 16 << 20
	overhead      = 128 // Roughly the memory that a batch or a message takes, apart from its text.
)

// A waitingRoom keeps batches of views that this node has not installed. When it is full it drops
// the oldest, which their senders will send again.
type waitingRoom struct {
	batches []wire.Batch
	bytes   int
}

func (w *waitingRoom) check() error {
	bytes := 0
	for _, b := range w.batches {
		bytes += weight(b)
	}
	if bytes != w.bytes || bytes > maxEarlyBytes {
		return fmt.Errorf("early batches weigh %d bytes, and %d are counted", bytes, w.bytes)
	}
	return nil
}

func (w *waitingRoom) add(b wire.Batch) {
	if len(b.Messages) == 0 {
		return // Nothing has been sent in that view, so it acknowledges nothing.
	}
	w.batches = append(w.batches, b)
	w.bytes += weight(b)
	for w.bytes > maxEarlyBytes {
		w.bytes -= weight(w.batches[0])
		w.batches[0] = wire.Batch{}
		w.batches = w.batches[1:]
	}
}

// take returns the batches of view, and keeps only those of its successors.
func (w *waitingRoom) take(view wire.ViewID) (ripe []wire.Batch) {
	batches := w.batches
	*w = waitingRoom{}
	for _, b := range batches {
		switch {
		case b.View == view:
			ripe = append(ripe, b)
		case b.View.Cluster == view.Cluster && b.View.Epoch > view.Epoch:
			w.add(b)
		}
	}
	return ripe
}

func weight(b wire.Batch) int {
	bytes := overhead
	for i := range b.Messages {
		bytes += overhead + size(&b.Messages[i])
	}
	return bytes
}
