package transport

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/internal/shell/ratelog"
	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// Handlers receive a Transport's events, from Serve until Close returns. They are called from many goroutines at once,
// with no lock held. They may call any method except Close, and must not block for long. Met, GuestDatagram and
// Register may be nil.
type Handlers struct {
	Control func(wire.Control)
	Batch   func(wire.Batch)

	// Pull returns the next batch for addr, if there is one. After a Wake, it is called until it returns false. If
	// fresh is true, the batches pulled for addr so far may have been lost. A batch is not used after the next Pull for
	// addr.
	Pull func(addr string, fresh bool) (wire.Batch, bool)

	// Fault reports each failed attempt to connect for a Send. It also reports each inbound connection from a node of
	// this cluster that has another wire version. In that case addr is the address that the node advertises, which may
	// be new to the handler.
	Fault func(addr string, f wire.Fault)

	// Met reports each successful attempt to connect for a Send, before anything is sent on the connection.
	Met func(addr string)

	// GuestDatagram receives a guest's datagram, which may be a replay. It must not block. It may call respond later.
	GuestDatagram func(request []byte, respond func(response []byte))

	// Register adds gRPC services, which only authenticated callers reach. Their handlers must return
	// when their contexts end.
	Register func(grpc.ServiceRegistrar)
}

// A Transport is a node's port and its connections. It is safe for concurrent use.
type Transport struct {
	id         *identity
	addrConfig addrConfig
	log        *ratelog.Log
	listener   net.Listener
	socket     *socket
	key        datagramKey
	sealer     sealer
	packets    *packets
	inbound    *inboundConns
	server     *grpc.Server
	handlers   Handlers

	acceptShortage acceptShortage

	serving chan struct{}   // serving is closed once handlers is set.
	closing chan struct{}   // closing is closed to make the writers flush.
	life    context.Context // life ends after the flush, and closes every connection.
	end     context.CancelFunc
	closed  sync.Once
	writers sync.WaitGroup
	readers sync.WaitGroup

	mu    sync.Mutex
	peers map[string]*peer // peers is nil once Close has begun.
}

// Listen checks cfg and opens the port. Nothing is read from it until Serve.
func Listen(cfg Config) (*Transport, error) {
	id, err := newIdentity(cfg)
	if err != nil {
		return nil, err
	}
	at, err := id.addresses(cfg.Bind, cfg.Advertise)
	if err != nil {
		return nil, err
	}
	listener, udp, port, err := openPort(id.network, at.bind)
	if err != nil {
		return nil, fmt.Errorf("%w: set Bind to an address of this machine, with a port that is free for TCP and UDP", err)
	}
	at.local, _ = id.network.Addrs() // If this fails, the loss of a configured address goes unreported.
	t := &Transport{
		id: id, addrConfig: at,
		log: ratelog.New(cfg.Logger), listener: listener, server: id.newServer(),
		serving: make(chan struct{}), closing: make(chan struct{}), peers: map[string]*peer{},
	}
	id.addr.Store(new(netip.AddrPortFrom(at.first.Addr(), cmp.Or(at.first.Port(), port))))
	if id.loopbackErr = at.checkLoopbackName(); id.loopbackErr != nil {
		t.log.Write(zap.WarnLevel, "only nodes on this machine can join", zap.Error(id.loopbackErr))
	}
	t.life, t.end = context.WithCancel(context.Background())
	t.socket, t.packets = &socket{udp, t.onPacket}, newPackets(id, udp)
	t.key = newDatagramKey()
	t.sealer = newSealer(t.key)
	t.inbound = newInboundConns(t.life, listener.Addr())
	return t, nil
}

// Addr returns the advertised IP address and port.
func (t *Transport) Addr() string { return t.id.advertises().String() }

// Gossip returns the interface through which discovery uses the port.
func (t *Transport) Gossip() system.Gossip {
	bound, _ := netip.ParseAddrPort(t.listener.Addr().String()) // It parsed when the port was opened.
	g := system.Gossip{
		Addr: t.id.advertises(), Bound: bound, Network: t.id.network, Pace: t.id.pace, Relocate: t.relocate, SetSite: t.id.site.Store,
		Packets: t.packets.in, Streams: t.inbound.gossip,
		Dial: func(ctx context.Context, addr string) (net.Conn, error) {
			return t.id.connect(ctx, t.life, target{addr: addr, gossip: true})
		},
	}
	g.Candidates = t.id.use.openCandidates
	if t.packets.usable() {
		g.Send = func(data []byte, to netip.AddrPort) {
			// A packet does not name a site. Nodes of another site would answer it, and gossip would never forget them.
			if p := t.known(to.String()); p == nil || !p.foreign.Load() {
				t.packets.send(data, to)
			}
		}
	}
	return g
}

// Serve starts to send and receive in the background. Call it at most once, and before Close.
func (t *Transport) Serve(h Handlers) {
	t.handlers = h
	t.server.RegisterService(t.service(), nil)
	if h.Register != nil {
		h.Register(t.server)
	}
	close(t.serving)
	t.readers.Go(func() { _ = t.server.Serve(t.inbound) }) // It ends only on Close.
	t.readers.Go(t.accept)
	t.readers.Go(func() {
		t.socket.read(t.life, maxUDPSize, func(err error) { t.log.Write(zap.WarnLevel, "cannot read packets", zap.Error(err)) })
	})
	t.readers.Go(func() { t.packets.write(t.life) })
}

// Send queues a control for the node at addr, an IP address and port, or sends it at once if it is a datagram. It never
// blocks.
func (t *Transport) Send(addr string, c wire.Control) {
	if c.IsDatagram() {
		t.sendDatagram(addr, c)
	} else if p := t.peer(addr); p != nil {
		p.push(c)
		p.controls.wake()
	}
}

// Wake announces that Pull may have batches for addr. It never blocks, and calls no handler itself.
func (t *Transport) Wake(addr string) {
	if p := t.peer(addr); p != nil {
		p.batches.wake()
	}
}

// Redial closes the connections to addr, which may be dead, so that new ones are made. It keeps a connection that is
// less than a second old, so that a slow link can make progress. It never blocks.
func (t *Transport) Redial(addr string) {
	if p := t.known(addr); p != nil {
		p.controls.redial()
		p.batches.redial()
	}
}

// RedialBatches is like Redial, but keeps the connection for controls. A slow peer cannot afford to miss heartbeats.
func (t *Transport) RedialBatches(addr string) {
	if p := t.known(addr); p != nil {
		p.batches.redial()
	}
}

// Keep drops the connections and queues of every address that is not in addrs. It never blocks.
func (t *Transport) Keep(addrs []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for addr, p := range t.peers {
		if !slices.Contains(addrs, addr) {
			p.forget()
			delete(t.peers, addr)
		}
	}
}

// Close sends what is queued, for at most a quarter of a second. It then frees the port, and waits for the running
// handlers. It is safe to call more than once, and concurrently.
func (t *Transport) Close() {
	t.closed.Do(func() {
		t.log.Close()
		t.mu.Lock()
		t.peers = nil
		t.mu.Unlock()
		close(t.closing)
		timeout := time.AfterFunc(flushTimeout, t.end)
		t.writers.Wait()
		timeout.Stop()

		t.end()
		_ = t.listener.Close()
		_ = t.socket.Close()
		t.server.Stop()
		t.readers.Wait()
	})
}

// known returns the peer at addr, or nil if it has not been started.
func (t *Transport) known(addr string) *peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.peers[addr]
}

// peer returns the peer at addr, and starts it if necessary. It returns nil if the Transport is closing or has maxPeers
// already.
func (t *Transport) peer(addr string) *peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.peers[addr]
	if p == nil && t.peers != nil && len(t.peers) < maxPeers {
		p = t.startPeer(addr)
		t.peers[addr] = p
	}
	return p
}
