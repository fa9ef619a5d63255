package gateway

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/peerlock/peerlock/internal/core/clients"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
)

// queryTimeout bounds a query. A member that can answer does so within a second.
const queryTimeout = 1500 * time.Millisecond

// withName admits a query, and reads its parameter for serve. The name is empty only if the parameter is absent.
func withName(serve func(*gateway, context.Context, string) response) func(*gateway, *http.Request) response {
	return func(g *gateway, r *http.Request) response {
		query, err := url.ParseQuery(r.URL.RawQuery)
		name := query.Get("name")
		switch {
		case err != nil:
			return problemf(badRequest, "cannot read the query: %v; percent-encode the name", err)
		case len(query) == 0:
		case len(query) > 1 || len(query["name"]) != 1:
			return problemf(badRequest, "the only parameter is %q: give it once, and percent-encode it", "name")
		default:
			if err := wire.CheckLockName(name); err != nil {
				return problemf(badRequest, "%v", err)
			}
		}
		g.step(func(m *clients.Machine) { err = m.AdmitQuery() })
		if err != nil {
			return problemOf(err)
		}
		ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
		defer cancel()
		return serve(g, ctx, name)
	}
}

type claimsResponse struct {
	succeeded
	mutex.Inspection
}

func (g *gateway) claims(ctx context.Context, name string) response {
	found, err := g.node.Inspect(ctx, name)
	if err != nil {
		return problemOf(err)
	}
	return claimsResponse{Inspection: found}
}

type leaderResponse struct {
	succeeded
	Leader *mutex.Claim `json:"leader,omitempty"`
}

func (g *gateway) leader(ctx context.Context, name string) response {
	if name == "" {
		return problemf(badRequest, "the name is missing: add ?name=NAME")
	}
	var claim mutex.Claim
	var err error
	for claim, err = range g.node.WatchLeader(ctx, name) {
		break
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return problemf(unavailable, "cannot tell who leads: %s", cmp.Or(g.node.Status().Why, "a member has not answered; ask again"))
	case err != nil:
		return problemOf(err)
	}
	return leaderResponse{Leader: claimOrNil(claim)}
}
