package main

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/peerlock/peerlock/internal/system"
)

// A firewall is a node's network, without the addresses that are blocked. It stops only what the node sends, so a link is
// cut when both of its ends block each other.
type firewall struct {
	system.System

	mu      sync.Mutex
	blocked []string
	conns   map[string][]net.Conn // conns has the connections that were dialled, by address.
}

// block replaces the blocked addresses, and closes the connections to them.
func (f *firewall) block(addrs []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.blocked = addrs
	for _, addr := range addrs {
		for _, conn := range f.conns[addr] {
			_ = conn.Close() // The node may have closed it already.
		}
		delete(f.conns, addr)
	}
}

func (f *firewall) blocks(addr string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Contains(f.blocked, addr)
}

// Dial hangs while the address is blocked, as it would if the packets were dropped.
func (f *firewall) Dial(ctx context.Context, addr string) (net.Conn, error) {
	for f.blocks(addr) && sleep(ctx, 100*time.Millisecond) {
		continue
	}
	conn, err := f.System.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.conns == nil {
		f.conns = map[string][]net.Conn{}
	}
	if f.conns[addr] = append(f.conns[addr], conn); slices.Contains(f.blocked, addr) { // It was blocked during the dial.
		_ = conn.Close()
	}
	return conn, nil
}

func (f *firewall) ListenPacket(addr string) (net.PacketConn, error) {
	conn, err := f.System.ListenPacket(addr)
	if err != nil {
		return nil, err
	}
	return filteredSocket{conn, f}, nil
}

type filteredSocket struct {
	net.PacketConn
	firewall *firewall
}

func (s filteredSocket) WriteTo(packet []byte, to net.Addr) (int, error) {
	if s.firewall.blocks(to.String()) {
		return len(packet), nil
	}
	return s.PacketConn.WriteTo(packet, to)
}
