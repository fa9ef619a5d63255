//go:build unix

package main

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/peerlock/peerlock/internal/system"
)

// A tap is the real network, but counts the bytes sent and can be cut or delayed without root. While it
// is cut, packets are lost and streams stall, as they do when a cable is pulled. The race does not use it.
type tap struct {
	system.System
	cut   atomic.Bool
	sent  atomic.Int64
	delay atomic.Int64 // A time.Duration. It is never lowered, so nothing overtakes.
}

func (t *tap) stall() {
	for t.cut.Load() {
		time.Sleep(time.Millisecond)
	}
}

func (t *tap) Listen(addr string) (net.Listener, error) {
	listener, err := t.System.Listen(addr)
	return tappedListener{listener, t}, err
}

func (t *tap) ListenPacket(addr string) (net.PacketConn, error) {
	conn, err := t.System.ListenPacket(addr)
	return tappedPackets{conn, t}, err
}

func (t *tap) Dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := t.System.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	return &tappedConn{Conn: conn, tap: t}, nil
}

type tappedListener struct {
	net.Listener
	tap *tap
}

func (l tappedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &tappedConn{Conn: conn, tap: l.tap}, nil
}

type tappedConn struct {
	net.Conn
	tap  *tap
	last atomic.Pointer[sync.WaitGroup] // Done once the latest delayed write is.
}

func (c *tappedConn) Read(data []byte) (int, error) {
	defer c.tap.stall()
	return c.Conn.Read(data)
}

func (c *tappedConn) Write(data []byte) (int, error) {
	c.tap.stall()
	c.tap.sent.Add(int64(len(data)))
	delay := time.Duration(c.tap.delay.Load())
	if delay == 0 {
		return c.Conn.Write(data)
	}
	late, this := bytes.Clone(data), new(sync.WaitGroup)
	this.Add(1)
	before := c.last.Swap(this)
	time.AfterFunc(delay, func() {
		defer this.Done()
		if before != nil {
			before.Wait()
		}
		_, _ = c.Conn.Write(late) // The reader learns of a broken connection.
	})
	return len(data), nil
}

type tappedPackets struct {
	net.PacketConn
	tap *tap
}

func (c tappedPackets) ReadFrom(data []byte) (int, net.Addr, error) {
	for {
		if n, from, err := c.PacketConn.ReadFrom(data); err != nil || !c.tap.cut.Load() {
			return n, from, err
		}
	}
}

func (c tappedPackets) WriteTo(data []byte, to net.Addr) (int, error) {
	if c.tap.cut.Load() {
		return len(data), nil
	}
	c.tap.sent.Add(int64(len(data)))
	if delay := time.Duration(c.tap.delay.Load()); delay != 0 {
		late := bytes.Clone(data)
		time.AfterFunc(delay, func() { _, _ = c.PacketConn.WriteTo(late, to) })
		return len(data), nil
	}
	return c.PacketConn.WriteTo(data, to)
}
