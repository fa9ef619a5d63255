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
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// A conn is a connection whose Close never blocks. Closing a TLS connection would first send an alert, and the peer may
// not be reading.
type conn struct {
	net.Conn // Conn is the raw connection, and after the handshake the secured one.
	close    func() error
}

func (c *conn) Close() error { return c.close() }

// newConn wraps a raw connection so that it closes when life ends. It calls closed once, however the connection is
// closed.
func newConn(life context.Context, raw net.Conn, closed func()) *conn {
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

// fullDigest is sent in place of the digest to a client when the node has no capacity for it.
var fullDigest [sha256.Size]byte

// A target is a node to connect to.
type target struct {
	addr   string // addr is an IP address and port.
	name   string // name is what a user's certificate must be for, unless TLS has a ServerName. It defaults to the IP address.
	gossip bool
	met    func(Route) // met, if set, is called after each successful handshake.
}

// connect returns an authenticated connection that lasts no longer than life. ctx bounds the wait.
func (id *identity) connect(ctx, life context.Context, to target) (net.Conn, error) {
	dialing, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	raw, err := id.network.Dial(dialing, to.addr)
	if err != nil {
		return nil, err
	}
	progress := progressOf(ctx)
	progress(false)
	c := newConn(life, raw, func() {})
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	_ = raw.SetDeadline(time.Now().Add(id.handshakeLimit()))
	var key datagramKey
	if err = id.clientHandshake(c, to, progress); err == nil {
		_, err = io.ReadFull(c, key[:])
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	_ = raw.SetDeadline(time.Time{})
	if to.met != nil {
		to.met(id.newRoute(raw, to.addr, key))
	}
	return c, nil
}

// clientHandshake runs the handshake on the side that dialed.
func (id *identity) clientHandshake(c *conn, to target, progress func(answered bool)) error {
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
	answer, err := id.awaitTurn(c, progress)
	if err != nil {
		return err
	}
	theirs, err := readHello(io.TeeReader(answer, hellos))
	if err != nil {
		return err
	}
	k, err := id.checkHello(theirs)
	if err != nil {
		return err
	}
	if err := id.reachableBy(c); err != nil {
		return err
	}
	dialedSelf := self != nil && bytes.Equal(theirs.Addr, ours.Addr)
	if dialedSelf { // We dialed ourselves, and our certificate need not cover the address that we used.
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
	// The digest proves that the hellos were not changed in transit. It also shows that the other end has accepted us,
	// which TLS 1.3 does not tell a client.
	var digest [sha256.Size]byte
	if _, err := io.ReadFull(c, digest[:]); err != nil {
		return refusal(err)
	}
	if digest == fullDigest {
		return errTooManyClients
	}
	if !bytes.Equal(digest[:], hellos.Sum(nil)) {
		return fault(wire.Refused, "the hello was changed on its way; check what stands between the nodes")
	}
	id.use.note(c)
	if dialedSelf && to.gossip {
		return system.ErrSelf
	}
	id.closeWhenSiteIsSet(c, ours)
	return nil
}

// serverHandshake runs the handshake on the side that accepted, after the caller's hello has been read. It returns the
// digest, which the caller of this function sends to accept the connection.
func (id *identity) serverHandshake(c *conn, theirs *pb.Hello, hellos hash.Hash) (digest []byte, err error) {
	ours := id.hello()
	if string(theirs.Addr) == id.advertises().String() {
		ours.Addr = theirs.Addr
	}
	k, verdict := id.checkHello(theirs)
	config := id.tls
	if k != nil {
		ours.Keys, config = []uint64{k.id}, k.tls
	}
	// A rejected caller also gets our hello, from which it works out the same reason.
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
	id.closeWhenSiteIsSet(c, ours)
	return hellos.Sum(nil), nil
}

// refusal turns the error of a TLS handshake that one end rejected into a fault. It returns a network error unchanged.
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

// explain turns the error of a connection into a fault whose text gives the cause and the remedy.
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
	timedOut := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case timedOut:
		detail = "no answer; check that the node runs, and that no firewall blocks its port"
	case errors.Is(err, errNoHello):
		detail = "what answers is not a peerlock node; check the port"
	case hungUp(err):
		detail = "it hung up; check that the port is a peerlock node's, and see its log"
	}
	const refusedOnWindows = syscall.Errno(10061)
	vacant := errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, refusedOnWindows)
	return wire.Fault{Kind: wire.Unreachable, Vacant: vacant, TimedOut: timedOut, Detail: detail}
}
