package wire

import "time"

// A Version is a version of the wire format. Two nodes use the highest that both speak.
type Version uint32

// The versions that this release speaks.
const (
	Version1 Version = 1
	Version2 Version = 2
)

// Limits that both Config and the decoders enforce. A view has at most algo.MaxMembers members.
const (
	MaxNodeName = 128 // Bytes in the name of a node or of a cluster.
	MaxAddr     = 128 // Bytes in an address.
	MaxPeers    = 256 // Addresses that a node keeps in touch with, and entries in Status.Hears or Past.Names.

	MaxLockName = 1024             // Bytes in a name that a caller locks.
	MaxWireName = MaxLockName + 64 // The same on the wire, where a prefix may set hidden names apart.

	MaxBatchMessages = 1024      // Messages in a Batch.
	MaxBatchBytes    = 256 << 10 // Bytes of names in a Batch.

	MinLease = 200 * time.Millisecond
	MaxLease = time.Hour
)
