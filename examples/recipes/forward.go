package recipes

import (
	"context"
	"net/http"
	"net/http/httputil"
	"sync/atomic"

	"github.com/peerlock/peerlock/mutex"
)

func atTheLeader(ctx context.Context, node *mutex.Node, myAddr string, serve http.Handler) http.Handler {
	var mine atomic.Pointer[mutex.Hold]
	go node.Lead(mutex.WithNote(ctx, myAddr), "writer", func(ctx context.Context, hold *mutex.Hold) error { //nolint:errcheck // It ends with ctx.
		mine.Store(hold)
		<-ctx.Done()
		return nil
	})
	var leader atomic.Value
	go func() {
		for claim := range node.WatchLeader(ctx, "writer") {
			leader.Store(claim.Note) // Empty if nobody leads, or this node cannot tell.
		}
	}()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch addr, _ := leader.Load().(string); {
		case mine.Load().Err() == nil: // Only a hold is certain.
			serve.ServeHTTP(w, r)
		case addr == "" || r.Header.Get("X-Forwarded-To-Leader") != "": // One hop, so stale news makes no loop.
			http.Error(w, "no leader; try again", http.StatusServiceUnavailable)
		default:
			(&httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) {
				p.Out.URL.Scheme, p.Out.URL.Host = "http", addr
				p.Out.Header.Set("X-Forwarded-To-Leader", "1")
			}}).ServeHTTP(w, r)
		}
	})
}
