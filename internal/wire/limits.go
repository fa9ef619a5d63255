package wire

import (
	"fmt"
	"time"
)

// Version is the one version of the wire format that this release speaks. It refuses every other.
const Version = 3

// Both Config and the decoders enforce these limits. A view has at most algo.MaxMembers members.
const (
	MaxNodeName = 128 // MaxNodeName limits the bytes in the name of a node or of a cluster.
	MaxAddr     = 128 // MaxAddr limits the bytes in an address.
	MaxPeers    = 256 // MaxPeers limits the addresses that a node pings, and the entries in Status.Hears.

	MaxLockName = 1024             // MaxLockName limits the bytes in a name that a caller locks.
	MaxNote     = 1024             // MaxNote limits the bytes in a note.
	MaxWireName = MaxLockName + 64 // MaxWireName also allows for the prefix of an internal name.

	MaxBatchMessages = 1024      // MaxBatchMessages limits the messages in a Batch.
	MaxBatchBytes    = 256 << 10 // MaxBatchBytes limits the sum of Message.Size in a Batch.

	MaxWindow = 366 * 24 * time.Hour // MaxWindow limits the window of Once.

	MinLease = 200 * time.Millisecond
	MaxLease = time.Hour
)

// CheckPrefix returns an error if no name can begin with the prefix.
func CheckPrefix(prefix string) error {
	if len(prefix) > MaxLockName {
		return fmt.Errorf("the prefix has %d bytes, and no name has more than %d", len(prefix), MaxLockName)
	}
	return nil
}

// CheckLockName returns an error if a caller may not lock the name.
func CheckLockName(name string) error {
	switch {
	case name == "":
		return fmt.Errorf("the lock name is empty: give one of 1 to %d bytes", MaxLockName)
	case len(name) > MaxLockName:
		return fmt.Errorf("the lock name %.32q... has %d bytes, and %d is the most: shorten it, or lock its hash", name, len(name), MaxLockName)
	}
	return nil
}
