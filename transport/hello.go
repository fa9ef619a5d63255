package transport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// A hello of any version is the magic, a length of two bytes, and a pb.Hello.
const magic = "peerlock"

var errNoHello = errors.New("it does not speak peerlock's protocol")

// versions is a range of wire versions. Two nodes use the highest that both speak.
type versions struct{ min, max uint32 }

var spoken = versions{uint32(wire.Version1), uint32(wire.Version2)}

// A security is a way to authenticate. The numbers are part of the wire format.
type security uint32

const (
	unsecured security = iota
	bySecret
	byCertificates
)

func (s security) String() string {
	switch s {
	case unsecured:
		return "no Secret"
	case bySecret:
		return "a Secret"
	case byCertificates:
		return "TLS certificates"
	default:
		return "an unknown kind of security"
	}
}

// hello returns what both a caller and the one who answers say of themselves.
func (id *identity) hello() *pb.Hello {
	return &pb.Hello{
		Cluster: []byte(id.cluster), MinVersion: id.versions.min, MaxVersion: id.versions.max,
		Security: uint32(id.security()), Site: id.site.Load(),
	}
}

// judge returns why this end will not talk to the sender of h, or else the key to use, if any.
func (id *identity) judge(h *pb.Hello) (*key, error) {
	if string(h.Cluster) != id.cluster {
		return nil, fault(wire.Foreign, "it belongs to cluster %q, not %q; check Cluster and the address", h.Cluster, id.cluster)
	}
	if site := id.site.Load(); site != 0 && h.Site != 0 && h.Site != site {
		return nil, fault(wire.Foreign, "it belongs to another site; if DHCP did not just give it a peer's old address, check the site's name")
	}
	if h.MinVersion > id.versions.max || h.MaxVersion < id.versions.min {
		return nil, fault(wire.Refused, "it speaks wire versions %d to %d, and this side %d to %d; upgrade one release at a time",
			h.MinVersion, h.MaxVersion, id.versions.min, id.versions.max)
	}
	if theirs := security(h.Security); theirs != id.security() {
		return nil, fault(wire.Refused, "it uses %v, and this side %v; configure both alike", theirs, id.security())
	}
	if id.security() != bySecret {
		return nil, nil
	}
	for _, offered := range h.Keys {
		if i := slices.IndexFunc(id.keys, func(k key) bool { return k.id == offered }); i >= 0 {
			return &id.keys[i], nil
		}
	}
	if id.doubt != "" {
		return nil, fault(wire.Refused, "it has a different secret, and this side's %s", id.doubt)
	}
	return nil, fault(wire.Refused, "it has a different secret; use the same Secret everywhere")
}

func writeHello(w io.Writer, h *pb.Hello) error {
	body, err := proto.Marshal(h)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint16([]byte(magic), uint16(len(body))), body...))
	}
	return err
}

// readHello reads no byte beyond the hello.
func readHello(r io.Reader) (*pb.Hello, error) {
	var head [len(magic) + 2]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint16(head[len(magic):])
	if string(head[:len(magic)]) != magic || size > maxHelloSize {
		return nil, errNoHello
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, err
	}
	h := new(pb.Hello)
	if proto.Unmarshal(body, h) != nil || len(h.Cluster) == 0 || len(h.Cluster) > wire.MaxNodeName ||
		len(h.Addr) > 0 && !codec.ValidAddr(string(h.Addr)) || len(h.Keys) > 1+maxAcceptSecrets {
		return nil, errNoHello
	}
	return h, nil
}

// A faultError is a failure whose kind is known.
type faultError wire.Fault

func (f *faultError) Error() string { return f.Detail }

func fault(kind wire.FaultKind, format string, args ...any) error {
	return &faultError{Kind: kind, Detail: fmt.Sprintf(format, args...)}
}
