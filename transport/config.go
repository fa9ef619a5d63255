package transport

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/system"
	"github.com/peerlock/peerlock/internal/wire"
)

// DefaultPort is the port of an address that has none.
const DefaultPort = 7946

// Config holds settings as the user wrote them. Errors refer to them by these field names.
type Config struct {
	Cluster string // Cluster defaults to "peerlock".

	// Bind defaults to DefaultPort on every interface, or on loopback if the traffic is not secured. Advertise defaults
	// to Bind. If Bind names no host, Advertise defaults to the machine's only address, and the node moves to another
	// of the machine's addresses if it reaches its peers through that one.
	Bind, Advertise string

	// Secret has at least 16 bytes. It may also be the text of a file with one such secret on each line, and comments.
	Secret string
	// AcceptSecrets holds up to 7 more secrets that peers may use during a rollout.
	AcceptSecrets []string
	// TLS secures connections in place of Secret. Secret then encrypts only packets.
	TLS *tls.Config
	// Insecure allows addresses other than loopback with neither Secret nor TLS.
	Insecure bool

	// Site is where discovery stores the site of a client, if it has one.
	Site *atomic.Uint64
	// Pace stretches the timeout of a handshake, and the interval between probes of an idle connection.
	Pace system.Pace
	// Network defaults to the real network.
	Network system.Network
	// Logger may be nil.
	Logger *zap.Logger
}

// An identity holds the settings, keys and address of this end of every connection.
type identity struct {
	cluster       string
	site          *atomic.Uint64                 // site is zero unless discovery has set it.
	addr          atomic.Pointer[netip.AddrPort] // addr is nil for a client that does not listen.
	use           addressUse                     // use records which addresses reach other members.
	loopbackErr   error                          // loopbackErr is the result of addrConfig.checkLoopbackName.
	keys          []key                          // keys begins with the key of the first secret.
	secretWarning string                         // secretWarning says why the secrets may not be the intended ones.
	tls           *tls.Config                    // tls is the user's own configuration, or nil.
	insecure      bool
	pace          system.Pace
	network       system.Network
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
		id.network = system.System{}
	}
	if len(id.cluster) > wire.MaxNodeName {
		return nil, fmt.Errorf("the Cluster name has %d bytes: use at most %d", len(id.cluster), wire.MaxNodeName)
	}
	var err error
	if id.keys, id.secretWarning, err = readSecrets(id.cluster, cfg.Secret, cfg.AcceptSecrets); err != nil {
		return nil, err
	}
	if id.secretWarning != "" && cfg.Logger != nil {
		cfg.Logger.Warn("check the secret", zap.String("why", id.secretWarning))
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
