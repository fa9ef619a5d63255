package transport

import (
	"cmp"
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

// In every version, a hello consists of magic, a two-byte length, and a pb.Hello.
const magic = "peerlock"

var errNoHello = errors.New("it does not speak peerlock's protocol")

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

// hello returns the fields that both sides of a handshake send.
func (id *identity) hello() *pb.Hello {
	return &pb.Hello{
		Cluster: []byte(id.cluster), MinVersion: wire.Version, MaxVersion: wire.Version,
		Security: uint32(id.security()), Site: id.site.Load(),
	}
}

// checkHello returns an error if this end must refuse the sender of h. Otherwise it returns the key to use, or nil if
// there is no secret.
func (id *identity) checkHello(h *pb.Hello) (*key, error) {
	if err := cmp.Or(id.checkCluster(h), checkVersion(h)); err != nil {
		return nil, err
	}
	return id.commonKey(h)
}

// differsOnlyInVersion reports whether a caller is a node of this cluster that runs another release. Such a connection
// never reaches TLS, so the hello is the only evidence. Checking the key's ID excludes a stray node that has our
// cluster's name but not our secret.
func (id *identity) differsOnlyInVersion(h *pb.Hello) bool {
	_, err := id.commonKey(h)
	return checkVersion(h) != nil && id.checkCluster(h) == nil && err == nil
}

func (id *identity) checkCluster(h *pb.Hello) error {
	if string(h.Cluster) != id.cluster {
		return fault(wire.Foreign, "it belongs to cluster %q, not %q; check Cluster and the address", h.Cluster, id.cluster)
	}
	if site := id.site.Load(); site != 0 && h.Site != 0 && h.Site != site {
		return fault(wire.Foreign, "it belongs to another site; if DHCP did not just give it a peer's old address, check the site's name")
	}
	return nil
}

func checkVersion(h *pb.Hello) error {
	const differs = "it runs %s release of peerlock, with wire version %d where this side has %d; " +
		"upgrade %s, since all nodes, guests and commands of a cluster need the same version"
	switch {
	case h.MaxVersion < wire.Version:
		return fault(wire.OtherVersion, differs, "an older", h.MaxVersion, wire.Version, "it")
	case h.MinVersion > wire.Version:
		return fault(wire.OtherVersion, differs, "a newer", h.MinVersion, wire.Version, "this side")
	}
	return nil
}

// commonKey returns the first key in h that this end also has. It returns nil if neither end authenticates by a secret.
func (id *identity) commonKey(h *pb.Hello) (*key, error) {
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
	if id.secretWarning != "" {
		return nil, fault(wire.Refused, "it has a different secret, and this side's %s", id.secretWarning)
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

// readHello reads a hello, and no byte beyond it.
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
	if proto.Unmarshal(body, h) != nil || !wellFormed(h) {
		return nil, errNoHello
	}
	return h, nil
}

// wellFormed reports whether the fields of a hello are within their limits.
func wellFormed(h *pb.Hello) bool {
	clusterOK := len(h.Cluster) > 0 && len(h.Cluster) <= wire.MaxNodeName
	addrOK := len(h.Addr) == 0 || codec.ValidAddr(string(h.Addr))
	return clusterOK && addrOK && len(h.Keys) <= maxKeys
}

// A faultError is a failure whose kind is known.
type faultError wire.Fault

func (f *faultError) Error() string { return f.Detail }

func fault(kind wire.FaultKind, format string, args ...any) error {
	return &faultError{Kind: kind, Detail: fmt.Sprintf(format, args...)}
}
