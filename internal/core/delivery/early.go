package delivery

import (
	"fmt"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	maxEarlyBytes = 16 << 20
	overhead      = 128 // overhead is roughly the memory that a batch or a message takes, apart from its text.
)

// An earlyBatches buffers the batches of views that this node has not installed. When it is full it drops the oldest
// batches, which their senders will send again.
type earlyBatches struct {
	batches []wire.Batch
	bytes   int
}

func (w *earlyBatches) check() error {
	bytes := 0
	for _, b := range w.batches {
		bytes += memorySize(b)
	}
	if bytes != w.bytes || bytes > maxEarlyBytes {
		return fmt.Errorf("early batches take %d bytes, and %d are counted", bytes, w.bytes)
	}
	return nil
}

func (w *earlyBatches) add(b wire.Batch) {
	if len(b.Messages) == 0 {
		return // This node has sent nothing in that view, so an empty batch has nothing to acknowledge.
	}
	w.batches = append(w.batches, b)
	w.bytes += memorySize(b)
	for w.bytes > maxEarlyBytes {
		w.bytes -= memorySize(w.batches[0])
		w.batches[0] = wire.Batch{}
		w.batches = w.batches[1:]
	}
}

// take returns the batches of view. It keeps the batches of later views of the same cluster, and drops the rest.
func (w *earlyBatches) take(view wire.ViewID) (current []wire.Batch) {
	batches := w.batches
	*w = earlyBatches{}
	for _, b := range batches {
		switch {
		case b.View == view:
			current = append(current, b)
		case b.View.Cluster == view.Cluster && b.View.Epoch > view.Epoch:
			w.add(b)
		}
	}
	return current
}

func memorySize(b wire.Batch) int {
	bytes := overhead
	for i := range b.Messages {
		bytes += overhead + b.Messages[i].Size()
	}
	return bytes
}
