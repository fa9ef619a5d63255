package locks

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/core/windows"
	"github.com/peerlock/peerlock/internal/wire"
)

// The messages about windows. Only this file knows how they are packed, and all of it is part of the wire format.
const (
	windowCopy     algo.Kind = iota + 96 // A windows.Copy. Name has its length and the age of its Prior as varints, and then its name.
	windowNode                           // Name is the Owner.Node of the copies that follow in this view.
	windowGuest                          // Name is their Owner.Guest.
	windowNote                           // Name is their Owner.Note.
	windowSummary                        // Name has 8 bytes for each digest that is not zero, and Set says which those are.
	windowComplete                       // Time is Complete.Forgotten.
	windowFlush
	windowStored
	windowLeaving
	askHolder // It asks whether Name has a holder. Time is the ticket that asks. A node that has none does not answer.
	isHeld    // It answers askHolder, with the same fields.
)

var errWindowMessage = errors.New("a message about a window makes no sense")

// A windowLink connects a machine's windows.Store to its clock, locks and links.
type windowLink struct {
	m              *Machine
	sent, received []windows.Owner // By member, the owner of the latest copy in this view.
}

func (w *windowLink) install(view *wire.View) {
	if view != nil {
		w.sent, w.received = make([]windows.Owner, len(view.Members)), make([]windows.Owner, len(view.Members))
	}
}

func (w *windowLink) Now() wire.Time       { return w.m.now }
func (w *windowLink) Lease() time.Duration { return w.m.Lease() }

func (w *windowLink) Changed(key string) {
	if l := w.m.table.find(key); l != nil {
		w.m.touch(l)
	}
}

func (w *windowLink) Send(to int, message windows.Message) {
	var row algo.Message
	switch message := message.(type) {
	case windows.Copy:
		w.sendText(to, windowNode, &w.sent[to].Node, message.Owner.Node)
		w.sendText(to, windowGuest, &w.sent[to].Guest, message.Owner.Guest)
		w.sendText(to, windowNote, &w.sent[to].Note, message.Owner.Note)
		row = packCopy(message)
	case windows.Summary:
		row = packSummary(&message)
	case windows.Complete:
		row = algo.Message{Kind: windowComplete, Time: uint64(max(message.Forgotten, 0))}
	case windows.Flush:
		row.Kind = windowFlush
	case windows.Stored:
		row.Kind = windowStored
	case windows.Leaving:
		row.Kind = windowLeaving
	}
	w.m.links.Send(w.m.now, to, row)
}

func (w *windowLink) sendText(to int, kind algo.Kind, last *string, text string) {
	if *last != text {
		*last = text
		w.m.links.Send(w.m.now, to, algo.Message{Kind: kind, Name: text})
	}
}

func packCopy(c windows.Copy) algo.Message {
	data := binary.AppendUvarint(make([]byte, 0, 128), uint64(c.Length))
	data = binary.AppendUvarint(data, uint64(max(-c.Prior, 0)))
	row := algo.Message{Kind: windowCopy, Name: string(append(data, c.Name...)), Set: algo.Set(c.Caller), Time: uint64(max(-c.Start, 0))}
	row.Stamp.Time, row.Stamp.Node = uint64(c.Fence), int(c.Flags)
	return row
}

func unpackCopy(row *algo.Message, owner windows.Owner) (c windows.Copy, ok bool) {
	head := []byte(row.Name[:min(len(row.Name), 2*binary.MaxVarintLen64)])
	length, n := binary.Uvarint(head)
	if n <= 0 || length > uint64(wire.MaxWindow) {
		return c, false
	}
	prior, k := binary.Uvarint(head[n:])
	if k <= 0 || row.Set == 0 || row.Stamp.Node > int(windows.AllFlags) {
		return c, false
	}
	return windows.Copy{
		Name: row.Name[n+k:], Caller: uint64(row.Set), Fence: int64(row.Stamp.Time), Flags: windows.Flags(row.Stamp.Node),
		Start: -spanOf(row), Length: time.Duration(length), Prior: -time.Duration(min(prior, uint64(wire.Never/4))), Owner: owner,
	}, true
}

func packSummary(s *windows.Summary) algo.Message {
	row := algo.Message{Kind: windowSummary, Time: uint64(s.Before.Size), Try: s.Before.Ready}
	var data []byte
	for bucket, digest := range s.Digests {
		if digest != 0 {
			row.Set, data = row.Set.With(bucket), binary.BigEndian.AppendUint64(data, digest)
		}
	}
	row.Name = string(data)
	return row
}

func unpackSummary(row *algo.Message) (s windows.Summary, ok bool) {
	if len(row.Name) != 8*row.Set.Len() || row.Time > algo.MaxMembers {
		return s, false
	}
	data := []byte(row.Name)
	for bucket := range row.Set.All() {
		s.Digests[bucket], data = binary.BigEndian.Uint64(data), data[8:]
	}
	s.Before = windows.Place{Size: int(row.Time), Ready: row.Try}
	return s, true
}

func (m *Machine) sendHolderMessage(to int, kind algo.Kind, key string, ticket uint64) {
	m.links.Send(m.now, to, algo.Message{Kind: kind, Name: key, Time: ticket})
}

// handleWindow unpacks a message about a window, and passes it on.
func (m *Machine) handleWindow(from int, row *algo.Message) error {
	var message windows.Message
	ok := true
	switch owner := &m.windowLink.received[from]; row.Kind {
	case windowNode:
		owner.Node = row.Name
	case windowGuest:
		owner.Guest = row.Name
	case windowNote:
		owner.Note = row.Name
	case askHolder:
		m.onAskHolder(from, row.Name, row.Time)
	case isHeld:
		m.onIsHeld(row.Name, row.Time)
	case windowCopy:
		message, ok = unpackCopy(row, *owner)
	case windowSummary:
		message, ok = unpackSummary(row)
	case windowComplete:
		message = windows.Complete{Forgotten: spanOf(row)}
	case windowFlush:
		message = windows.Flush{}
	case windowStored:
		message = windows.Stored{}
	case windowLeaving:
		message = windows.Leaving{}
	}
	if !ok {
		return errWindowMessage
	}
	if message == nil {
		return nil
	}
	wasReady := m.windows.Ready()
	err := m.windows.Receive(from, message)
	if m.windows.Ready() && !wasReady {
		m.touchAll()
	}
	return err
}
