package locks

import "strings"

// A key is a name as the algorithms see it. It is usually the caller's name. The hidden keys of semaphores begin with a byte
// that no text has, and so does the key of the rare name that itself begins with that byte. Keys are part of the wire format.
const (
	escape          = 0xff
	lockPrefix      = "\xffl"
	gatePrefix      = "\xffg"
	turnstilePrefix = "\xfft"
	queuePrefix     = "\xffq" // Two bytes follow, with the limit.
	slotPrefix      = "\xffs" // Two bytes follow, with the slot's number.
)

// A Role says what a key is to the name in it.
type Role uint8

// The roles of keys.
const (
	Plain     Role = iota // The key is the lock of the name.
	Gate                  // The key is the gate of the name's semaphore.
	Slot                  // The key is one slot of the name's semaphore.
	Queue                 // The key is the semaphore's queue for this node's callers with one limit.
	Turnstile             // The key is the semaphore's turnstile.
)

// hidden reports whether a key begins as the hidden keys do.
func hidden(key string) bool { return key != "" && key[0] == escape }

// localOnly reports whether a key is a gate or a queue, which each node has to itself. The algorithm never sees such a key.
func localOnly(key string) bool {
	return hidden(key) && (strings.HasPrefix(key, gatePrefix) || strings.HasPrefix(key, queuePrefix))
}

func lockKey(name string) string {
	if hidden(name) {
		return lockPrefix + name
	}
	return name
}

func gateKey(name string) string { return gatePrefix + name }

func turnstileKey(name string) string { return turnstilePrefix + name }

func queueKey(name string, limit int) string { return numberedKey(queuePrefix, limit, name) }

func slotKey(name string, slot int) string { return numberedKey(slotPrefix, slot, name) }

func numberedKey(prefix string, number int, name string) string {
	return prefix + string([]byte{byte(number >> 8), byte(number)}) + name
}

// ParseKey returns the caller's name in a key, the key's role, and its number if it is a Slot or a Queue.
func ParseKey(key string) (name string, role Role, number int) {
	switch prefix := key[:min(len(key), 2)]; {
	case prefix == lockPrefix:
		return key[2:], Plain, 0
	case prefix == gatePrefix:
		return key[2:], Gate, 0
	case prefix == turnstilePrefix:
		return key[2:], Turnstile, 0
	case prefix == queuePrefix && len(key) >= 4:
		return key[4:], Queue, int(key[2])<<8 | int(key[3])
	case prefix == slotPrefix && len(key) >= 4:
		return key[4:], Slot, int(key[2])<<8 | int(key[3])
	}
	return key, Plain, 0
}

func nameOf(key string) string {
	name, _, _ := ParseKey(key)
	return name
}
