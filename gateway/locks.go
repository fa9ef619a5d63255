package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/peerlock/peerlock/internal/core/clients"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	// maxMillis is the longest wait or window, in milliseconds.
	maxMillis = int64(wire.MaxWindow / time.Millisecond)
	// maxRenewals is the most ids in a request that renews.
	maxRenewals = 1000
)

type idsResponse struct {
	succeeded
	IDs []string `json:"ids"`
}

func (g *gateway) ids(*http.Request, struct{}) response {
	var resp idsResponse
	var err error
	g.step(func(m *clients.Machine) { resp.IDs, err = m.IssueIDs() })
	if err != nil {
		return problemOf(err)
	}
	return resp
}

type lockRequest struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Note   string `json:"note"`
	Shared bool   `json:"shared"`
	Limit  *int64 `json:"limit"`
	Once   *int64 `json:"once_ms"`
	Wait   *int64 `json:"wait_ms"`
}

func (r lockRequest) spec() (clients.Spec, error) {
	spec := clients.Spec{Name: r.Name, Note: r.Note, Shared: r.Shared, MaxWait: wire.Never}
	kinds := 0
	if r.Shared {
		kinds++
	}
	if r.Limit != nil {
		spec.Limit, kinds = int(*r.Limit), kinds+1
	}
	if r.Once != nil {
		spec.Window, kinds = time.Duration(*r.Once)*time.Millisecond, kinds+1
	}
	if r.Wait != nil {
		spec.MaxWait = time.Duration(*r.Wait) * time.Millisecond
	}
	switch {
	case kinds > 1:
		return spec, fmt.Errorf("%q, %q and %q are different kinds of lock: give one at most", "shared", "limit", "once_ms")
	case len(r.Note) > wire.MaxNote:
		return spec, fmt.Errorf("the note has %d bytes: shorten it to %d", len(r.Note), wire.MaxNote)
	}
	return spec, cmp.Or(wire.CheckLockName(r.Name), checkRange("limit", r.Limit, 1, locks.MaxLimit),
		checkRange("once_ms", r.Once, 1, maxMillis), checkRange("wait_ms", r.Wait, 0, maxMillis))
}

func checkRange(field string, value *int64, least, most int64) error {
	if value != nil && (*value < least || *value > most) {
		return fmt.Errorf("%q is %d: give %d to %d", field, *value, least, most)
	}
	return nil
}

type grantResponse struct {
	succeeded
	ID    string `json:"id"`
	Fence int64  `json:"fence,string"`
	Valid int64  `json:"valid_ms"`
}

type waitingResponse struct {
	ID string `json:"id"`
}

func (waitingResponse) status() int { return http.StatusAccepted }

func (g *gateway) lock(r *http.Request, body lockRequest) response {
	spec, err := body.spec()
	if err != nil {
		return problemf(badRequest, "%v", err)
	}
	responses := make(chan clients.Response, 1)
	request := &clients.Request{ID: body.ID, Spec: spec, Respond: func(resp clients.Response) { responses <- resp }}
	g.step(func(m *clients.Machine) { m.Lock(request) })
	select {
	case resp := <-responses:
		switch {
		case resp.Err != nil:
			return problemOf(resp.Err)
		case resp.Fence == 0:
			return waitingResponse{resp.ID}
		}
		return grantResponse{ID: resp.ID, Fence: resp.Fence, Valid: resp.Valid.Milliseconds()}
	case <-r.Context().Done():
		g.step(func(m *clients.Machine) { m.Disconnected(request) })
		return problemf(closed, "the server has ended the request: repeat it")
	}
}

type renewRequest struct {
	IDs []string `json:"ids"`
}

type renewResponse struct {
	succeeded
	Holds []renewal `json:"holds"`
}

type renewal struct {
	ID    string `json:"id"`
	Valid int64  `json:"valid_ms"`
	Lost  string `json:"lost,omitempty"`
}

func (g *gateway) renew(_ *http.Request, body renewRequest) response {
	if len(body.IDs) == 0 || len(body.IDs) > maxRenewals {
		return problemf(badRequest, "%q has %d ids: give 1 to %d", "ids", len(body.IDs), maxRenewals)
	}
	holds := make([]renewal, len(body.IDs))
	g.step(func(m *clients.Machine) {
		for i, id := range body.IDs {
			resp := m.Renew(id)
			if holds[i] = (renewal{ID: id, Valid: resp.Valid.Milliseconds()}); resp.Err != nil {
				holds[i].Lost = lossReason(resp.Err)
			}
		}
	})
	return renewResponse{Holds: holds}
}

type unlockRequest struct {
	ID string `json:"id"`
}

type unlockResponse struct {
	succeeded
	Found bool `json:"found"`
}

func (g *gateway) unlock(_ *http.Request, body unlockRequest) response {
	if body.ID == "" {
		return problemf(badRequest, "%q is missing: give the id that came with the grant", "id")
	}
	var resp unlockResponse
	g.step(func(m *clients.Machine) { resp.Found = m.Unlock(body.ID) })
	return resp
}
