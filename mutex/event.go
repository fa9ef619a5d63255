package mutex

import (
	"encoding/json"
	"errors"
	"time"
)

// An EventKind says what an [Event] is about.
type EventKind string

// The kinds of Event. The last three occur only in [Node.History], and have no Name.
const (
	Granted  EventKind = "granted"  // A hold began.
	Released EventKind = "released" // A hold was unlocked.
	Lost     EventKind = "lost"     // A hold ended before it was unlocked. Err has a [LostError].
	Failed   EventKind = "failed"   // A call ended without a hold. Err says why.

	Joined  EventKind = "joined"  // Node became a member. Note says how.
	Left    EventKind = "left"    // Node ceased to be a member. Note says whether it closed or was dropped.
	Horizon EventKind = "horizon" // The history is complete only from At on. Note says why.
)

func (k EventKind) String() string { return string(k) }

// An Event is something that happened to a lock or to the cluster. The events of one hold have the same Name, Node and
// Fence. An Event marshals to JSON, in which Err becomes "error", and also "reason" for a loss.
type Event struct {
	Kind EventKind `json:"kind"`
	Name string    `json:"name,omitempty"`
	Note string    `json:"note,omitempty"` // Note comes from [WithNote]. It may hold any bytes, so quote it to print it.
	Node string    `json:"node,omitempty"`
	Host string    `json:"host,omitempty"` // Host is the member through which Node locked, if Node is a guest. Only History sets it.
	Call string    `json:"call,omitempty"` // Call is "Lead", "Once", "Share" or "run", and is empty for other calls.
	// Behind is the node whose hold the call last waited for, if that is known. The guest of another member goes by that
	// member's name.
	Behind string    `json:"behind,omitempty"`
	Fence  int64     `json:"fence,omitempty,string"`
	At     time.Time `json:"at"`

	Waited time.Duration `json:"waited_ns"` // Waited is the time from the call to its grant or failure.
	Held   time.Duration `json:"held_ns"`   // Held is the length of a hold that has ended, or the age of one that is Ongoing.
	// Ongoing says that the hold of a Granted event has not ended. Only History sets it.
	Ongoing bool  `json:"ongoing,omitempty"`
	Err     error `json:"-"`
}

// eventFields is an Event without its methods.
type eventFields Event

type eventJSON struct {
	eventFields
	Reason LossReason `json:"reason,omitempty"`
	Error  string     `json:"error,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (e Event) MarshalJSON() ([]byte, error) {
	out := eventJSON{eventFields: eventFields(e)}
	if e.Err != nil {
		out.Error = e.Err.Error()
	}
	if lost, ok := errors.AsType[*LostError](e.Err); ok {
		out.Reason = lost.Reason
	}
	return json.Marshal(out)
}

// UnmarshalJSON implements [json.Unmarshaler]. It restores a [LostError], and only the text of any other error.
func (e *Event) UnmarshalJSON(data []byte) error {
	var in eventJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	if *e = Event(in.eventFields); in.Reason != "" {
		e.Err = &LostError{Name: e.Name, Reason: in.Reason}
	} else if in.Error != "" {
		e.Err = errors.New(in.Error)
	}
	return nil
}
