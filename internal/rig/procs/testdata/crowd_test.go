// This file is added to the release's worker, which has no load for semaphores. See Worker.Crowd.

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

func (w *Worker) Crowd(None, *None) error {
	for range 2 {
		go func() {
			for {
				w.takePlace(1 + rand.N(3))
			}
		}()
	}
	return nil
}

func (w *Worker) takePlace(limit int) {
	hold, err := w.node.Acquire(context.Background(), "crowd", limit)
	must(err)
	record := struct {
		Hold
		Limit int
	}{Hold{Node: w.setup.Name, Name: "crowd", Fence: hold.Fence(), From: now()}, limit}
	for end := now() + rand.N(w.setup.Lease/2); ; time.Sleep(glance) {
		if record.Until = now(); record.Until > end || hold.Err() != nil {
			break
		}
		must(json.NewEncoder(w.history).Encode(record))
	}
	if err := hold.Unlock(); !errors.Is(err, mutex.ErrLost) {
		must(err)
	}
}
