package discovery

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/peerlock/peerlock/internal/host"
)

// A probe is a ping by UDP and, after probeTimeout without an answer, one by TCP.
// The node's pace stretches both times.
const (
	probeTimeout = 500 * time.Millisecond
	probeLasts   = time.Second
)

// A gossipPort is memberlist's transport, over the node's own port. It also follows memberlist's
// probes, for two things that memberlist does not offer: to tell whose UDP is blocked, and to end a
// probe early.
type gossipPort struct {
	gossip  host.Gossip
	packets chan *memberlist.Packet
	streams chan net.Conn
	ctx     context.Context
	cancel  context.CancelFunc
	pump    sync.WaitGroup

	mu      sync.Mutex
	probe   *gossipProbe // The latest, unless it was answered by UDP.
	stopped bool         // No more probes may start.
	noUDP   map[string]bool
	aliases map[string]bool // Those whose last dial led back to this node, until somebody asks.
}

type gossipProbe struct {
	addr string
	sent time.Time
	ping []byte
}

func newGossipPort(g host.Gossip) *gossipPort {
	p := &gossipPort{
		gossip: g, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn),
		noUDP: map[string]bool{}, aliases: map[string]bool{},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// open lets traffic in.
func (p *gossipPort) open() { p.pump.Go(p.receive) }

func (p *gossipPort) receive() {
	for {
		select {
		case <-p.ctx.Done():
			return
		case packet := <-p.gossip.Packets:
			select {
			case p.packets <- &memberlist.Packet{Buf: packet.Data, From: packet.From, Timestamp: time.Now()}:
			case <-p.ctx.Done():
			}
		case conn := <-p.gossip.Streams:
			select {
			case p.streams <- p.own(conn):
			case <-p.ctx.Done():
				conn.Close()
			}
		}
	}
}

func (p *gossipPort) PacketCh() <-chan *memberlist.Packet { return p.packets }
func (p *gossipPort) StreamCh() <-chan net.Conn           { return p.streams }

func (p *gossipPort) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return p.gossip.Addr.Addr().AsSlice(), int(p.gossip.Addr.Port()), nil
}

func (p *gossipPort) WriteTo(packet []byte, addr string) (time.Time, error) {
	now := time.Now()
	to, err := netip.ParseAddrPort(addr)
	if err != nil {
		return now, err
	}
	if ping := gossipPing(packet); ping != nil && !p.startProbe(&gossipProbe{addr, now, ping}) {
		return now, net.ErrClosed // On this memberlist gives up the probe at once.
	}
	if p.gossip.Send != nil {
		p.gossip.Send(packet, to)
	}
	return now, nil
}

func (p *gossipPort) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	p.mu.Lock()
	probe := p.probe
	p.mu.Unlock()
	overdue := probe != nil && probe.addr == addr && time.Since(probe.sent) >= p.gossip.Pace.Stretch(probeTimeout)

	ctx, cancel := context.WithTimeout(p.ctx, timeout)
	defer cancel()
	conn, err := p.gossip.Dial(ctx, addr)
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(err, host.ErrSelf) {
		p.aliases[addr] = true
	}
	if err != nil {
		return nil, err
	}
	if overdue && p.probe == probe && p.gossip.Send != nil {
		p.noUDP[addr] = true
	}
	return p.own(conn), nil
}

// Shutdown ends every dial and connection.
func (p *gossipPort) Shutdown() error {
	p.cancel()
	p.pump.Wait()
	return nil
}

// own makes a connection end with the port.
func (p *gossipPort) own(conn net.Conn) net.Conn {
	return gossipConn{conn, context.AfterFunc(p.ctx, func() { conn.Close() })}
}

type gossipConn struct {
	net.Conn
	disown func() bool
}

func (c gossipConn) Close() error {
	c.disown()
	return c.Conn.Close()
}

// The first bytes of memberlist's messages, which its wire protocol fixes.
const pingMessage, ackMessage, compoundMessage, checksummedMessage = 0, 2, 7, 12

// gossipPing returns the body of the first message in one of memberlist's own packets, if that is a ping.
func gossipPing(packet []byte) []byte {
	if len(packet) > 5 && packet[0] == checksummedMessage {
		packet = packet[5:]
	}
	if len(packet) > 2 && packet[0] == compoundMessage {
		packet = packet[min(2+2*int(packet[1]), len(packet)):] // A count, and a length for each.
	}
	if len(packet) == 0 || packet[0] != pingMessage {
		return nil
	}
	return slices.Clone(packet[1:])
}

func (p *gossipPort) startProbe(probe *gossipProbe) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.stopped {
		p.probe = probe
	}
	return !p.stopped
}

func (p *gossipPort) AckPayload() []byte { return nil }

// NotifyPingComplete ends a probe that was answered by UDP.
func (p *gossipPort) NotifyPingComplete(n *memberlist.Node, _ time.Duration, _ []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.noUDP, n.Name)
	p.probe = nil
}

// endProbes lets no more probes start, and answers the last itself, since nothing else interrupts one.
// A ping's body serves as its acknowledgement: memberlist reads the number, and skips the rest.
func (p *gossipPort) endProbes() {
	p.mu.Lock()
	p.stopped = true
	probe := p.probe
	p.mu.Unlock()
	if probe != nil {
		ack := append([]byte{ackMessage}, probe.ping...)
		p.packets <- &memberlist.Packet{Buf: ack, From: net.UDPAddrFromAddrPort(p.gossip.Addr), Timestamp: time.Now()}
	}
}

func (p *gossipPort) blocked(addr string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.noUDP[addr]
}

func (p *gossipPort) ledBack(addr string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer delete(p.aliases, addr)
	return p.aliases[addr]
}

func (p *gossipPort) forget(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.noUDP, addr)
}
