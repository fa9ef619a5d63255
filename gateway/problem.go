package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/peerlock/peerlock/internal/core/clients"
	"github.com/peerlock/peerlock/mutex"
)

// A code says what kind of failure a response reports.
type code string

const (
	badRequest    code = "bad_request"
	unauthorized  code = "unauthorized"
	forbidden     code = "forbidden"
	notFound      code = "not_found"
	wrongMethod   code = "wrong_method"
	busy          code = "busy"
	unknownID     code = "unknown_id"
	lost          code = "lost"
	tooLarge      code = "too_large"
	overLimit     code = "over_limit"
	misconfigured code = "misconfigured"
	closed        code = "closed"
	unavailable   code = "unavailable"
)

var statuses = map[code]int{
	badRequest: http.StatusBadRequest, unauthorized: http.StatusUnauthorized, forbidden: http.StatusForbidden,
	notFound: http.StatusNotFound, wrongMethod: http.StatusMethodNotAllowed, busy: http.StatusConflict,
	unknownID: http.StatusGone, lost: http.StatusGone, tooLarge: http.StatusRequestEntityTooLarge,
	overLimit: http.StatusTooManyRequests, misconfigured: http.StatusInternalServerError,
	closed: http.StatusServiceUnavailable, unavailable: http.StatusServiceUnavailable,
}

// A problem is the body of a response that reports a failure.
type problem struct {
	Code    code         `json:"code"`
	Message string       `json:"message"`
	Holder  *mutex.Claim `json:"holder,omitempty"`
}

func (p *problem) status() int { return statuses[p.Code] }

func problemf(c code, format string, args ...any) *problem {
	return &problem{Code: c, Message: fmt.Sprintf(format, args...)}
}

// problemOf describes an error of the machine or of the node.
func problemOf(err error) *problem {
	p := &problem{Code: unavailable, Message: strings.TrimPrefix(err.Error(), "peerlock: ")}
	switch {
	case errors.Is(err, clients.ErrUnknownID):
		p.Code = unknownID
	case errors.Is(err, clients.ErrIDInUse):
		return problemf(badRequest, "%v: repeat a request unchanged, and take a new id for each call", err)
	case errors.Is(err, clients.ErrFull):
		return problemf(overLimit, "%v, which is %d: unlock some, or run another gateway", err, clients.MaxCalls)
	case errors.Is(err, clients.ErrRate):
		return problemf(overLimit, "%v, which is %d calls and %d queries: slow down, or run another gateway", err, clients.CallRate, clients.QueryRate)
	case errors.Is(err, mutex.ErrLost), errors.Is(err, mutex.ErrNotHeld):
		p.Code = lost
	case errors.Is(err, mutex.ErrClosed):
		p.Code = closed
	case errors.Is(err, mutex.ErrLocked):
		p.Code = busy
		if blocked, ok := errors.AsType[*mutex.BusyError](err); ok {
			p.Holder = claimOrNil(blocked.Holder)
		}
	}
	return p
}

func claimOrNil(c mutex.Claim) *mutex.Claim {
	if c.Node == "" {
		return nil
	}
	return &c
}

// lossReason says why a hold was not renewed. It leaves out the lock's name, which the client knows.
func lossReason(err error) string {
	text, prefix := err.Error(), mutex.ErrLost.Error()+": "
	if i := strings.LastIndex(text, prefix); i >= 0 {
		return text[i+len(prefix):]
	}
	return text
}
