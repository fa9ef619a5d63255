package mutex

import (
	"fmt"
	"strings"

	"github.com/peerlock/peerlock/internal/wire"
)

// An Algorithm decides who gets a lock next. Both algorithms give the same guarantees. With both, a node sends no
// message to lock a name that it was the last to hold.
type Algorithm uint8

const (
	// RicartAgrawala asks a quorum and all competing nodes for permission, and serves the oldest request first. It
	// suits 3 to 7 nodes.
	RicartAgrawala Algorithm = iota
	// TokenRing passes a token for each name around the members. It sends fewer messages, and suits up to 32 nodes.
	TokenRing
)

// String returns "ricart-agrawala" or "token-ring".
func (a Algorithm) String() string { return wire.Algorithm(a).String() }

// MarshalText returns the same text as String. It fails for an unknown algorithm.
func (a Algorithm) MarshalText() ([]byte, error) {
	if a > TokenRing {
		return nil, nodeError(fmt.Errorf("%v is unknown: use RicartAgrawala or TokenRing", a))
	}
	return []byte(a.String()), nil
}

// UnmarshalText reads what String returns, or "ra" or "ring". It ignores case, spaces, hyphens and underscores.
func (a *Algorithm) UnmarshalText(text []byte) error {
	switch strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(strings.TrimSpace(string(text)))) {
	case "ricartagrawala", "ra":
		*a = RicartAgrawala
	case "tokenring", "ring":
		*a = TokenRing
	default:
		return fmt.Errorf("unknown algorithm %q: use %v or %v", text, RicartAgrawala, TokenRing)
	}
	return nil
}
