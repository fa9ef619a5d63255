package wire

import (
	"fmt"
	"time"
)

// Version is the one version of the wire format that this release speaks. It refuses every other.
const Version = 3

// Limits that both Config and the decoders enforce. A view has at most algo.MaxMembers members.
const (
	MaxNodeName = 128 // Bytes in the name of a node or of a cluster.
	MaxAddr     = 128 // Bytes in an address.
	MaxPeers    = 256 // Addresses that a node keeps in touch with, and entries in Status.Hears or Past.Names.

	MaxLockName = 1024             // Bytes in a name that a caller locks.
	MaxNote     = 1024             // Bytes in a note.
	MaxWireName = MaxLockName + 64 // The same on the wire, where a prefix may set hidden names apart.

	MaxBatchMessages = 1024      // Messages in a Batch.
	MaxBatchBytes    = 256 << 10 // Bytes of names in a Batch.

	MaxWindow = 366 * 24 * time.Hour // Of a Once.

	MinLease = 200 * time.Millisecond
	MaxLease = time.Hour
)

// CheckLockName says what is wrong with a name that a caller wants to lock, if anything.
func CheckLockName(name string) error {
	switch {
	case name == "":
		return fmt.Errorf("the lock name is empty: give one of 1 to %d bytes", MaxLockName)
	case len(name) > MaxLockName:
		return fmt.Errorf("the lock name %.32q... has %d bytes, and %d is the most: shorten it, or lock its hash", name, len(name), MaxLockName)
	}
	return nil
}
