// Package trace is the format of a node's trace: one JSON object per line, one line per event.
//
// Within a version, fields and events are only ever added, so readers skip what they do not know.
package trace

import (
	"bytes"
	"encoding/json"
	"io"
	"time"
)

// Version is the version of the format.
const Version = 1

// An Event says what a Line is about.
type Event string

// The events, each with the fields that it sets beyond those of every Line.
const (
	View    Event = "view"    // A view starts, and Lamport time with it: Members, Algorithm.
	Send    Event = "send"    // Peer, Message, Sent, and as a rule Name and Mode.
	Receive Event = "receive" // The same.
	Grant   Event = "grant"   // Name, Mode, Fence; once for each name of a hold.
	Unlock  Event = "unlock"  // The same.
	Lose    Event = "lose"    // The same: the hold was lost, expired or was evicted.
	Gap     Event = "gap"     // The writer fell behind: Skipped. It has no view and no Lamport time.
)

// A Line is one event on one node. Cluster, Epoch, the sender and Sent identify a message.
type Line struct {
	Version int       `json:"v"`
	Time    time.Time `json:"time"` // By the node's wall clock.
	Node    string    `json:"node"`
	Event   Event     `json:"event"`
	Cluster string    `json:"cluster,omitempty"` // Names one forming of the cluster.
	Epoch   uint64    `json:"epoch,omitempty"`   // Counts the views since that forming.
	Lamport uint64    `json:"lamport"`

	Members   []string `json:"members,omitempty"` // In the order of the ring.
	Algorithm string   `json:"algorithm,omitempty"`

	Peer    string `json:"peer,omitempty"`
	Message string `json:"message,omitempty"` // Its kind: request, reply, want, pass and so on.
	Sent    uint64 `json:"sent,omitempty"`    // The sender's Lamport time.

	Name  string `json:"name,omitempty"` // Bytes that are not UTF-8 become U+FFFD.
	Part  string `json:"part,omitempty"` // Of a semaphore: "gate", "slot 0" and so on.
	Mode  string `json:"mode,omitempty"` // "shared" or "exclusive".
	Fence int64  `json:"fence,omitempty,string"`

	Skipped int `json:"skipped,omitempty"`
}

// Write writes lines in the current version, with a single call to w.
func Write(w io.Writer, lines []Line) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for _, line := range lines {
		line.Version = Version
		if err := encoder.Encode(line); err != nil {
			return err
		}
	}
	_, err := w.Write(text.Bytes())
	return err
}
