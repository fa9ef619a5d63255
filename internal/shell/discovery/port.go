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

	"github.com/peerlock/peerlock/internal/system"
)

// A probe starts with a ping by UDP. If there is no answer within probeTimeout, a ping by TCP follows. The probe ends
// after probeInterval. The node's pace stretches both times.
const (
	probeTimeout  = 500 * time.Millisecond
	probeInterval = time.Second
)

// A gossipPort implements memberlist's transport on the node's own port. It also tracks memberlist's probes, to do two
// things that memberlist does not offer: it detects peers whose UDP is blocked, and it ends a probe early.
type gossipPort struct {
	gossip  system.Gossip
	packets chan *memberlist.Packet
	streams chan net.Conn
	ctx     context.Context
	cancel  context.CancelFunc
	pump    sync.WaitGroup

	mu sync.Mutex
	// probe is the latest probe, or nil if that was answered by UDP.
	probe *gossipProbe
	// stopped is true when no more probes may start.
	stopped bool
	// noUDP holds the addresses whose latest probe was answered only by TCP.
	noUDP map[string]bool
	// dialedSelf holds the addresses whose latest dial led back to this node, until takeDialedSelf reads them.
	dialedSelf map[string]bool
}

type gossipProbe struct {
	addr string
	sent time.Time
	ping []byte
}

func newGossipPort(g system.Gossip) *gossipPort {
	p := &gossipPort{
		gossip: g, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn),
		noUDP: map[string]bool{}, dialedSelf: map[string]bool{},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// open starts to pass incoming traffic to memberlist.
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
			case p.streams <- p.closeOnShutdown(conn):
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
		return now, net.ErrClosed // This error makes memberlist abandon the probe at once.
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
	if errors.Is(err, system.ErrSelf) {
		p.dialedSelf[addr] = true
	}
	if err != nil {
		return nil, err
	}
	if overdue && p.probe == probe && p.gossip.Send != nil {
		p.noUDP[addr] = true
	}
	return p.closeOnShutdown(conn), nil
}

// Shutdown ends every dial and connection.
func (p *gossipPort) Shutdown() error {
	p.cancel()
	p.pump.Wait()
	return nil
}

// closeOnShutdown arranges for conn to be closed by Shutdown.
func (p *gossipPort) closeOnShutdown(conn net.Conn) net.Conn {
	return gossipConn{conn, context.AfterFunc(p.ctx, func() { conn.Close() })}
}

type gossipConn struct {
	net.Conn
	stopWatching func() bool
}

func (c gossipConn) Close() error {
	c.stopWatching()
	return c.Conn.Close()
}

// These are the first bytes of memberlist's messages, as fixed by its wire protocol.
const pingMessage, ackMessage, compoundMessage, checksummedMessage = 0, 2, 7, 12

// gossipPing returns the body of the first message in one of memberlist's own packets, if that is a ping.
func gossipPing(packet []byte) []byte {
	if len(packet) > 5 && packet[0] == checksummedMessage {
		packet = packet[5:]
	}
	if len(packet) > 2 && packet[0] == compoundMessage {
		packet = packet[min(2+2*int(packet[1]), len(packet)):] // Skip the count, and the length of each message.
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

// endProbes prevents further probes, and ends the current one by feeding memberlist an acknowledgement. Nothing else
// can interrupt a probe. The ping's body serves as the acknowledgement's, because memberlist reads only the sequence
// number.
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

func (p *gossipPort) udpBlocked(addr string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.noUDP[addr]
}

// takeDialedSelf reports whether the latest dial of addr led back to this node, and clears that record.
func (p *gossipPort) takeDialedSelf(addr string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer delete(p.dialedSelf, addr)
	return p.dialedSelf[addr]
}

func (p *gossipPort) forget(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.noUDP, addr)
}
