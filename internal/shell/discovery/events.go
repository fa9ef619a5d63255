package discovery

import (
	"errors"
	"maps"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/wire"
)

// deadRetention is how long a node is reported as dead after gossip has declared it so.
const deadRetention = 30 * time.Second

// gossipEvents copies memberlist's events into a Discovery. Its methods run under memberlist's lock, so they must not
// block or call memberlist. The timers of a stopped gossipRun can still fire, and the events that they cause are
// ignored.
type gossipEvents struct {
	d   *Discovery
	run *gossipRun
}

// NotifyAlive rejects records that no peerlock node would send, and limits the number of nodes.
func (e gossipEvents) NotifyAlive(n *memberlist.Node) error {
	if addr, err := netip.ParseAddrPort(n.Address()); err != nil || addr.String() != n.Name {
		return errors.New("its name is not its address")
	}
	e.d.mu.Lock()
	defer e.d.mu.Unlock()
	if len(e.d.alive) >= wire.MaxPeers && !e.d.alive[n.Name] && n.Name != e.run.self {
		return errors.New("too many nodes")
	}
	return nil
}

func (e gossipEvents) NotifyJoin(n *memberlist.Node) {
	d := e.d
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.run == e.run && n.Name != e.run.self {
		d.alive[n.Name] = true
		delete(d.dead, n.Name)
		d.changed.Notify()
	}
}

func (e gossipEvents) NotifyLeave(n *memberlist.Node) {
	d := e.d
	e.run.port.forget(n.Name)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.run != e.run {
		return
	}
	delete(d.alive, n.Name)
	maps.DeleteFunc(d.dead, func(_ string, since time.Time) bool { return time.Since(since) > deadRetention })
	if len(d.dead) < wire.MaxPeers {
		d.dead[n.Name] = time.Now()
	}
	d.changed.Notify()
}

func (gossipEvents) NotifyUpdate(*memberlist.Node) {}

// gossipLog passes memberlist's log to zap. Every line gets the debug level, because gossip decides nothing.
type gossipLog struct {
	mu     sync.Mutex
	logger *zap.Logger
}

func (l *gossipLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.logger != nil {
		l.logger.Debug("gossip", zap.String("line", strings.TrimSpace(string(line))))
	}
	return len(line), nil
}

// close discards all later lines. It is needed because memberlist's timers still fire after its shutdown.
func (l *gossipLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.logger = nil
}
