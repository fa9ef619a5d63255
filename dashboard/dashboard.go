// Package dashboard serves a page that shows what a cluster is doing: whether it can grant, who hears whom, who holds and
// who waits, leaders, shares, deadlocks, and a timeline. It mounts in a program's own server:
//
//	mux.Handle("/debug/peerlock/", dashboard.Handler(node))
//
// The page only reads. It shows names and notes to whoever can reach it, so put it behind the program's authentication,
// or on a private port. docs/dashboard.md describes the page.
package dashboard

import (
	"context"
	"net/http"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

// Handler returns the page of the cluster of node, which may be a member or a guest. The handler ignores the path, so it
// works under any prefix, with or without a trailing slash. It does nothing while no page is open, and needs no closing.
//
// A hostile site can point a DNS name of its own at this server. So the handler answers only under names that no such site
// can have: IP addresses, localhost, and any name over HTTPS. Beyond loopback it also accepts private names, which have no
// dot or end in .internal, .local or .svc. List any other name in hosts, as you must for a proxy on the same machine.
func Handler(node *mutex.Node, hosts ...string) http.Handler {
	return &handler{
		guard: newGuard(hosts),
		now: newPoller(time.Second, func(ctx context.Context, prefix string) (*snapshot, error) {
			return takeSnapshot(ctx, node, prefix)
		}),
		history: newPoller(3*time.Second, func(ctx context.Context, span time.Duration) (*history, error) {
			return readHistory(ctx, node, span)
		}),
	}
}

type handler struct {
	guard   guard
	now     *poller[string, *snapshot]       // now is indexed by prefix.
	history *poller[time.Duration, *history] // history is indexed by how far back it goes.
}

// ServeHTTP routes by the query, because a mux passes on only the exact path of a pattern that has no trailing slash.
func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.guard.admit(w, r) {
		return
	}
	switch query := r.URL.Query(); {
	case query.Has("file"):
		serveFile(w, r, query.Get("file"))
	case query.Has("data"):
		h.serveData(w, r, query)
	default:
		servePage(w, r)
	}
}
