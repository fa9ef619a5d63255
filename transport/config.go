package transport

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/host"
	"github.com/peerlock/peerlock/internal/wire"
)

// DefaultPort stands in for a port that an address leaves out.
const DefaultPort = 7946

// Config holds settings as a person gave them. Errors name them as the fields here are named.
type Config struct {
	Cluster string // Default "peerlock".

	// Bind defaults to DefaultPort on every interface, or on loopback if nothing else is allowed.
	// Advertise defaults to Bind, or to the machine's one address if Bind names no host. In that case
	// the node moves to another address of the machine, if it is by that one that it reaches its peers.
	Bind, Advertise string

	Secret        string      // At least 16 bytes, or a file with one such secret a line, and comments.
	AcceptSecrets []string    // Up to 7 more that peers may use, during a rollout.
	TLS           *tls.Config // Secures connections in place of Secret, which then seals packets only.
	Insecure      bool        // Allows addresses other than loopback with neither Secret nor TLS.

	Site    *atomic.Uint64 // Where discovery puts the site of a client, if it names one.
	Pace    host.Pace      // Stretches the time for a handshake, and between probes of a quiet connection.
	Network host.Network   // Default: the real one.
	Logger  *zap.Logger    // Default: silent.
}

// An identity is what one end of a connection is and knows.
type identity struct {
	cluster  string
	site     *atomic.Uint64                 // Zero unless discovery has named one.
	addr     atomic.Pointer[netip.AddrPort] // Nil for a client that does not listen.
	use      addressUse                     // Which of the machine's addresses reach other members.
	misnamed error                          // Why addr is of no use to other machines, if its owner may not know.
	keys     []key                          // The first is that of the first secret.
	doubt    string                         // Why the secrets may not be those that were meant.
	tls      *tls.Config                    // The user's own, or nil.
	insecure bool
	pace     host.Pace
	network  host.Network
}

func newIdentity(cfg Config) (*identity, error) {
	id := &identity{
		cluster:  cmp.Or(strings.TrimSpace(cfg.Cluster), "peerlock"),
		site:     cmp.Or(cfg.Site, new(atomic.Uint64)),
		insecure: cfg.Insecure,
		pace:     cfg.Pace,
		network:  cfg.Network,
	}
	if id.network == nil {
		id.network = host.System{}
	}
	if len(id.cluster) > wire.MaxNodeName {
		return nil, fmt.Errorf("the Cluster name has %d bytes: use at most %d", len(id.cluster), wire.MaxNodeName)
	}
	var err error
	if id.keys, id.doubt, err = readSecrets(id.cluster, cfg.Secret, cfg.AcceptSecrets); err != nil {
		return nil, err
	}
	if id.doubt != "" && cfg.Logger != nil {
		cfg.Logger.Warn("check the secret", zap.String("why", id.doubt))
	}
	if cfg.TLS != nil {
		if id.tls, err = mutual(cfg.TLS); err != nil {
			return nil, err
		}
	}
	return id, nil
}

func (id *identity) security() security {
	switch {
	case id.tls != nil:
		return byCertificates
	case len(id.keys) > 0:
		return bySecret
	default:
		return unsecured
	}
}

func (id *identity) loopbackOnly() bool { return id.security() == unsecured && !id.insecure }

func (id *identity) advertises() netip.AddrPort { return *id.addr.Load() }
