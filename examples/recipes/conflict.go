package recipes

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

func shipOrder(node *mutex.Node, ship func(ctx context.Context, order string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		order := r.PathValue("order")
		ctx := mutex.WithMaxWait(mutex.WithNote(r.Context(), "shipping"), 200*time.Millisecond)
		err := node.Do(ctx, "order/"+order, func(ctx context.Context, _ *mutex.Hold) error {
			return ship(ctx, order) // It may take longer than 200 ms.
		})
		var busy *mutex.BusyError
		switch {
		case errors.As(err, &busy):
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusConflict)
			_ = json.NewEncoder(w).Encode(busy.Holder) // Its Node is empty if the holder is unknown.
		case errors.Is(err, mutex.ErrNoQuorum):
			http.Error(w, "cannot lock at present; try again", http.StatusServiceUnavailable)
		case err != nil:
			http.Error(w, "shipping failed", http.StatusInternalServerError)
		}
	}
}
