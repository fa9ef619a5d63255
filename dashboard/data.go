package dashboard

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// maxPrefix is the length of the longest name.
const maxPrefix = 1024

// spans are the times that the timeline can cover.
var spans = map[string]time.Duration{"5m": 5 * time.Minute, "1h": time.Hour, "24h": 24 * time.Hour, "7d": 7 * 24 * time.Hour}

func (h *handler) serveData(w http.ResponseWriter, r *http.Request, query url.Values) {
	prefix, span := unescape(query.Get("prefix")), spans[query.Get("span")]
	switch kind := query.Get("data"); {
	case len(prefix) > maxPrefix:
		http.Error(w, fmt.Sprintf("the prefix has %d bytes, and no name has more than %d", len(prefix), maxPrefix), http.StatusBadRequest)
	case kind == "now":
		s, err := h.now.get(r.Context(), prefix)
		respond(w, s, err)
	case kind == "timeline" && span != 0:
		var t *timeline
		events, err := h.history.get(r.Context(), span)
		if err == nil {
			t = events.timeline(prefix)
		}
		respond(w, t, err)
	default:
		http.Error(w, "ask for data=now, or for data=timeline with a span of 5m, 1h, 24h or 7d", http.StatusBadRequest)
	}
}

func respond[T any](w http.ResponseWriter, data T, err error) {
	switch {
	case errors.Is(err, errBusy):
		http.Error(w, err.Error(), http.StatusTooManyRequests)
	case err != nil:
		http.Error(w, escape(strings.TrimPrefix(err.Error(), "peerlock: ")), http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(data) // It fails only if the browser has gone.
	}
}
