// Package codec turns the values of package wire into the protobuf messages of package pb, and back.
// A decoder accepts any bytes, keeps no reference to them, and returns only values that respect the
// limits and invariants of package wire. It skips fields that it does not know.
package codec

import (
	"fmt"
	"math"
	"net/netip"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/peerlock/peerlock/internal/wire"
)

// The largest encodings that the decoders read. The largest valid values fit with room to grow.
const (
	MaxControlSize = 128 << 10
	MaxStateSize   = 128 << 10
	MaxBatchSize   = 384 << 10
)

// maxCount bounds every number that only rises, so that adding to it cannot overflow. As a fence
// base it is nanoseconds up to the year 2259.
const maxCount = math.MaxInt64 - 1<<56

// ValidAddr reports whether addr is an IP address and port that can be dialled, in its one spelling.
func ValidAddr(addr string) bool {
	if len(addr) > wire.MaxAddr {
		return false
	}
	parsed, err := netip.ParseAddrPort(addr)
	ip := parsed.Addr()
	return err == nil && parsed.Port() != 0 && parsed.String() == addr &&
		ip.Zone() == "" && !ip.Is4In6() && !ip.IsUnspecified() && !ip.IsMulticast()
}

// A checker remembers the first rule that a value breaks, so that a decoder reads straight through.
type checker struct{ err error }

func (c *checker) require(ok bool, problem string) {
	if !ok && c.err == nil {
		c.err = fmt.Errorf("malformed message: %s", problem)
	}
}

func (c *checker) name(name []byte) string {
	c.require(len(name) > 0 && len(name) <= wire.MaxNodeName, "a node's name is empty or too long")
	return string(name)
}

func (c *checker) addr(addr []byte) string {
	text := string(addr)
	c.require(ValidAddr(text), "an address is not an IP and port")
	return text
}

func (c *checker) count(n uint64) uint64 {
	c.require(n <= maxCount, "a counter is out of range")
	return n
}

func (c *checker) fence(n int64) int64 {
	c.require(n >= 0 && n <= maxCount, "a fence base is out of range")
	return n
}

func (c *checker) lease(nanoseconds int64) time.Duration {
	lease := time.Duration(nanoseconds)
	c.require(lease >= wire.MinLease && lease <= wire.MaxLease, "a lease is out of range")
	return lease
}

func (c *checker) optionalLease(nanoseconds int64) time.Duration {
	if nanoseconds == 0 {
		return 0
	}
	return c.lease(nanoseconds)
}

func (c *checker) algorithm(n uint32) wire.Algorithm {
	c.require(n <= uint32(wire.TokenRing), "unknown algorithm")
	return wire.Algorithm(n)
}

func (c *checker) phase(n uint32) wire.Phase {
	c.require(n <= uint32(wire.Joined), "unknown phase")
	return wire.Phase(n)
}

// marshal cannot fail, since the messages have no field that must be UTF-8.
func marshal(m proto.Message) []byte {
	data, _ := proto.Marshal(m)
	return data
}

func unmarshal(data []byte, limit int, m proto.Message) error {
	if len(data) > limit {
		return fmt.Errorf("malformed message: %d bytes, over the limit of %d", len(data), limit)
	}
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, m); err != nil {
		return fmt.Errorf("malformed message: %w", err)
	}
	return nil
}
