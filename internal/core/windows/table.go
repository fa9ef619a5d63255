package windows

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/peerlock/peerlock/internal/core/timers"
	"github.com/peerlock/peerlock/internal/wire"
)

// Buckets is how many parts of a table have a digest of their own. It is part of the wire format.
const Buckets = 64

// An entry is a record with what this node alone knows of it.
type entry struct {
	Record
	own     bool      // own is true if this node opened the window, so that its clock decides the end.
	learned wire.Time // learned is when Start was last set.
	timer   *timers.Timer

	bucket uint8
	index  int    // index is the entry's position in its bucket, or -1 once it is forgotten.
	digest uint64 // digest is the entry's share of its bucket's digest.

	copies copies
}

// end is Record.end, but needs no allowance for drift on the node that opened the window.
func (e *entry) end() wire.Time {
	if e.own {
		return e.Start + e.Length
	}
	return e.Record.end()
}

// covers reports whether a call may have been made before the window's end. If the call is older than this copy,
// other clocks have measured the time in between.
func (e *entry) covers(call wire.Time) bool {
	if e.own {
		return call < e.end()
	}
	return call < e.end()+drift(e.learned-call)
}

// A table indexes entries by key, and keeps a digest of each bucket. Two buckets with equal digests have the same
// records with the same flags. The order within a bucket depends on its history alone.
type table struct {
	byKey   map[key]*entry
	buckets [Buckets][]*entry
	digests [Buckets]uint64
}

func (t *table) check() error {
	count := 0
	for b, entries := range t.buckets {
		var digest uint64
		for i, e := range entries {
			if t.byKey[e.key()] != e || e.index != i || int(e.bucket) != b || e.timer == nil {
				return fmt.Errorf("the window of %q is indexed wrongly, or would never be forgotten", e.Name)
			}
			digest += e.digest
		}
		if count += len(entries); digest != t.digests[b] {
			return fmt.Errorf("bucket %d of the windows has the wrong digest", b)
		}
	}
	if count != len(t.byKey) {
		return errors.New("the windows are miscounted")
	}
	return nil
}

// put stores r in place of any record with the same key.
func (t *table) put(r Record) *entry {
	e := t.byKey[r.key()]
	if e == nil {
		if t.byKey == nil {
			t.byKey = map[key]*entry{}
		}
		b := uint8(hash(r.Name, 0, 0, 0) % Buckets)
		e = &entry{bucket: b, index: len(t.buckets[b])}
		t.byKey[r.key()], t.buckets[b] = e, append(t.buckets[b], e)
	}
	digest := hash(r.Name, r.Caller, r.Fence, r.Flags)
	t.digests[e.bucket] += digest - e.digest
	e.Record, e.digest = r, digest
	return e
}

func (t *table) remove(e *entry) {
	entries := t.buckets[e.bucket]
	n := len(entries) - 1
	last := entries[n]
	entries[e.index], last.index = last, e.index
	entries[n], t.buckets[e.bucket], e.index = nil, entries[:n], -1
	t.digests[e.bucket] -= e.digest
	if delete(t.byKey, e.key()); len(t.byKey) == 0 {
		*t = table{} // A map never shrinks.
	}
}

func hash(name string, caller uint64, fence int64, flags Flags) uint64 {
	data := append(make([]byte, 0, 128), byte(flags))
	data = binary.BigEndian.AppendUint64(data, caller)
	data = binary.BigEndian.AppendUint64(data, uint64(fence))
	sum := sha256.Sum256(append(data, name...))
	return binary.BigEndian.Uint64(sum[:])
}
