package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"hash"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/wire"
)

// A conn is a connection that closes at once, where TLS would first wait to say goodbye to a peer
// that may not be reading.
type conn struct {
	net.Conn // The raw connection, and after the handshake the secured one.
	close    func() error
}

func (c *conn) Close() error { return c.close() }

// own ties a raw connection to life, and calls closed when either has ended it.
func own(life context.Context, raw net.Conn, closed func()) *conn {
	shut := sync.OnceValue(func() error {
		defer closed()
		return raw.Close()
	})
	stop := context.AfterFunc(life, func() { _ = shut() })
	return &conn{Conn: raw, close: func() error {
		stop()
		return shut()
	}}
}

// crowded takes the place of the digest for a client that finds no room.
var crowded [sha256.Size]byte

// A target is a node to connect to.
type target struct {
	addr   string // IP and port.
	name   string // What a user's certificate must be for, unless the TLS setting says. Default: the IP.
	gossip bool
	met    func() // If set, it is told of each handshake that succeeds.
}

// connect returns an authenticated connection that lasts no longer than life. ctx bounds the wait.
func (id *identity) connect(ctx, life context.Context, to target) (net.Conn, error) {
	dialing, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	raw, err := id.network.Dial(dialing, to.addr)
	if err != nil {
		return nil, err
	}
	c := own(life, raw, func() {})
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	_ = raw.SetDeadline(time.Now().Add(id.handshakeLasts()))
	err = id.call(c, to)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	_ = raw.SetDeadline(time.Time{})
	if to.met != nil {
		to.met()
	}
	return c, nil
}

// call is the caller's half of the handshake.
func (id *identity) call(c *conn, to target) error {
	ours := id.hello()
	ours.Gossip = to.gossip
	self := id.addr.Load()
	if self != nil {
		ours.Addr = []byte(self.String())
	}
	if id.security() == bySecret {
		for _, k := range id.keys {
			ours.Keys = append(ours.Keys, k.id)
		}
	}
	hellos := sha256.New()
	if err := writeHello(io.MultiWriter(c, hellos), ours); err != nil {
		return err
	}
	theirs, err := readHello(io.TeeReader(c, hellos))
	if err != nil {
		return err
	}
	k, err := id.judge(theirs)
	if err != nil {
		return err
	}
	if err := id.reachableBy(c); err != nil {
		return err
	}
	alias := self != nil && bytes.Equal(theirs.Addr, ours.Addr)
	if alias { // Our certificate need not be for the other names of this node.
		to.addr = self.String()
	}
	if k != nil {
		c.Conn = tls.Client(c.Conn, k.tls)
	} else if id.tls != nil {
		config := id.tls.Clone()
		ip, _, _ := net.SplitHostPort(to.addr)
		config.ServerName = cmp.Or(config.ServerName, to.name, ip)
		c.Conn = tls.Client(c.Conn, config)
	}
	// The digest shows that nobody changed the hellos, and that the other end has accepted us, of
	// which TLS 1.3 tells a caller nothing.
	var digest [sha256.Size]byte
	if _, err := io.ReadFull(c, digest[:]); err != nil {
		return refusal(err)
	}
	if digest == crowded {
		return errCrowded
	}
	if !bytes.Equal(digest[:], hellos.Sum(nil)) {
		return fault(wire.Refused, "the hello was changed on its way; check what stands between the nodes")
	}
	id.use.note(c)
	if alias && to.gossip {
		return host.ErrSelf
	}
	id.watchSite(c, ours)
	return nil
}

// answer is the other half, from the caller's hello up to the digest: to send that is to accept the caller.
func (id *identity) answer(c *conn, theirs *pb.Hello, hellos hash.Hash) (digest []byte, err error) {
	ours := id.hello()
	if string(theirs.Addr) == id.advertises().String() {
		ours.Addr = theirs.Addr
	}
	k, verdict := id.judge(theirs)
	config := id.tls
	if k != nil {
		ours.Keys, config = []uint64{k.id}, k.tls
	}
	// A caller that is turned away gets our hello too, and so reaches the same verdict.
	if err := cmp.Or(verdict, writeHello(io.MultiWriter(c, hellos), ours)); err != nil {
		return nil, err
	}
	if err := id.reachableBy(c); err != nil && len(theirs.Addr) > 0 {
		return nil, err
	}
	if config != nil {
		secured := tls.Server(c.Conn, config)
		if err := secured.Handshake(); err != nil {
			return nil, refusal(err)
		}
		c.Conn = secured
	}
	if len(theirs.Addr) > 0 {
		id.use.note(c)
	}
	id.watchSite(c, ours)
	return hellos.Sum(nil), nil
}

// refusal tells a handshake that one end rejected from one that the network cut short.
func refusal(err error) error {
	var op *net.OpError
	var netErr net.Error
	alert := errors.As(err, &op) && (op.Op == "remote error" || op.Op == "local error")
	if !alert && (errors.As(err, &netErr) || hungUp(err)) {
		return err
	}
	return fault(wire.Refused, "the TLS handshake failed (%.200q); check the certificates or secret of both sides", err.Error())
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe)
}

// explain says for people why a connection failed.
func explain(err error) wire.Fault {
	if known, ok := errors.AsType[*faultError](err); ok {
		return wire.Fault(*known)
	}
	if local, ok := shortage(err); ok {
		return local
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // The rest repeats the address.
	}
	detail := err.Error() + "; check that a node runs there"
	switch {
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded):
		detail = "no answer; check that the node runs, and that no firewall blocks its port"
	case errors.Is(err, errNoHello):
		detail = "what answers is not a peerlock node; check the port"
	case hungUp(err):
		detail = "it hung up; check that the port is a peerlock node's, and see its log"
	}
	const refusedOnWindows = syscall.Errno(10061)
	vacant := errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, refusedOnWindows)
	return wire.Fault{Kind: wire.Unreachable, Vacant: vacant, Detail: detail}
}
