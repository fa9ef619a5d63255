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

// mourning is how long a node that gossip gave up on is reported as dead.
const mourning = 30 * time.Second

// gossipEvents copies memberlist's news into a Discovery. It is called under memberlist's lock, so it
// neither blocks nor calls back. The timers of a run outlast it, and their news is ignored.
type gossipEvents struct {
	d   *Discovery
	run *gossipRun
}

// NotifyAlive keeps out records that no node of ours would send, and bounds the list.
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
		d.poke()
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
	maps.DeleteFunc(d.dead, func(_ string, since time.Time) bool { return time.Since(since) > mourning })
	if len(d.dead) < wire.MaxPeers {
		d.dead[n.Name] = time.Now()
	}
	d.poke()
}

func (gossipEvents) NotifyUpdate(*memberlist.Node) {}

// gossipLog passes memberlist's log to zap. All of it is for debugging: gossip decides nothing.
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

// mute ends all writing. memberlist's timers still fire after it has been shut down.
func (l *gossipLog) mute() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.logger = nil
}
