package clients

import (
	"errors"
	"time"

	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

// These errors refuse a request.
var (
	ErrUnknownID = errors.New("this id is not known: it was unlocked, its call has ended, or the gateway has restarted")
	ErrIDInUse   = errors.New("this id belongs to a call with other fields")
	ErrFull      = errors.New("the gateway has its limit of holds and waits")
	ErrRate      = errors.New("the gateway has reached its limit of requests a second")
)

// A Spec says what a call asks for. The driver has checked it.
type Spec struct {
	Name, Note string
	Shared     bool          // Shared asks to read Name.
	Limit      int           // Limit asks for one of this many slots of the semaphore Name.
	Window     time.Duration // Window makes the call one of Once.
	MaxWait    time.Duration // MaxWait bounds the wait. It is wire.Never for no bound.
}

// A Request asks for a lock, or asks again.
type Request struct {
	ID      string // ID is empty if the client leaves it to the gateway.
	Spec    Spec
	Respond func(Response) // Respond is called at most once, from inside the machine, which it must not call.

	call    *Call
	arrived wire.Time
}

// A Response gives the state of a call. If it has neither a Fence nor an Err, the call is still waiting.
type Response struct {
	ID    string
	Fence int64
	Valid time.Duration // Valid is the client lease, counted from when the client sent the request.
	Err   error         // Err says why the request was refused, the wait failed or the hold ended.
}

// A Hold is a grant of the gateway's node.
type Hold interface {
	Fence() int64
	// Remaining returns for how long nobody else is granted the name, unless Unlock is called.
	Remaining() time.Duration
	// Err returns nil unless the hold has ended or the node is closing.
	Err() error
	Unlock()
}

// A Call is one wait of a client, and then its hold. It waits while it has neither a hold nor a failure.
type Call struct {
	Spec Spec

	id      string
	cancel  func() // cancel ends the wait at the node.
	hold    Hold
	failure error

	open    *Request      // open is the request that awaits its response, or nil.
	expires wire.Time     // expires is when the call ends, unless a request is open. It only moves forward.
	timer   *timers.Timer // timer answers the open request, or else ends the call.
}

func (c *Call) waiting() bool { return c.hold == nil && c.failure == nil }
