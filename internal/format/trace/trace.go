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

// These are the kinds of event. Each comment lists the fields that the event sets, beyond those that every Line has.
const (
	// View is the start of a view, at which Lamport time restarts. It sets Members and Algorithm.
	View Event = "view"
	// Send and Receive are the two ends of a message. They set Peer, Message and Sent, and usually Name and Mode.
	Send    Event = "send"
	Receive Event = "receive"
	// Grant, Unlock and Lose occur once for each name of a hold. They set Name, Mode and Fence.
	// Lose means that the hold was lost, expired or was evicted.
	Grant  Event = "grant"
	Unlock Event = "unlock"
	Lose   Event = "lose"
	// Gap stands for events that were dropped because the writer fell behind. It sets Skipped, and has no view or
	// Lamport time.
	Gap Event = "gap"
)

// A Line is one event on one node. Cluster, Epoch, the sender and Sent identify a message.
type Line struct {
	Version int       `json:"v"`
	Time    time.Time `json:"time"` // Time is read from the node's wall clock.
	Node    string    `json:"node"`
	Event   Event     `json:"event"`
	Cluster string    `json:"cluster,omitempty"` // Cluster is an ID that changes each time the cluster is founded.
	Epoch   uint64    `json:"epoch,omitempty"`   // Epoch is the view's number within the cluster.
	Lamport uint64    `json:"lamport"`

	Members   []string `json:"members,omitempty"` // Members is in the order of the ring.
	Algorithm string   `json:"algorithm,omitempty"`

	Peer    string `json:"peer,omitempty"`
	Message string `json:"message,omitempty"` // Message is the kind of message, such as "request" or "pass".
	Sent    uint64 `json:"sent,omitempty"`    // Sent is the sender's Lamport time.

	Name  string `json:"name,omitempty"` // In Name, bytes that are not UTF-8 become U+FFFD.
	Part  string `json:"part,omitempty"` // Part is a semaphore's internal lock, such as "turnstile" or "slot 0".
	Mode  string `json:"mode,omitempty"` // Mode is "shared" or "exclusive".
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
