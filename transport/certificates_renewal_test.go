package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/memnet"
)

func TestARenewedCertificateIsPresentedInBothDirections(t *testing.T) {
	authority := issue(t, nil)
	old, renewed := issue(t, &authority, ipA), issue(t, &authority, ipA)
	forServers := issueFor(t, &authority, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, ipA)
	for name, c := range map[string]struct {
		change         func(*tls.Config)
		gives          *tls.Certificate
		err            error
		answers, dials tls.Certificate
	}{
		"beside Certificates":   {gives: &renewed, answers: renewed, dials: renewed},
		"alone":                 {change: func(c *tls.Config) { c.Certificates = nil }, gives: &renewed, answers: renewed, dials: renewed},
		"the callback has none": {answers: old, dials: old},
		"the callback fails":    {err: errors.New("no server name"), answers: old, dials: old},
		"only for servers":      {gives: &forServers, answers: forServers, dials: old},
		"GetClientCertificate decides": {change: func(c *tls.Config) {
			c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &old, nil }
		}, gives: &renewed, answers: renewed, dials: old},
		"from GetConfigForClient": {change: func(c *tls.Config) {
			inner := c.Clone()
			c.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return inner, nil }
		}, gives: &renewed, answers: renewed, dials: renewed},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *memnet.Network) {
				ours := trusting(authority, old)
				ours.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
					assert.NoError(t, hello.Context().Err())
					assert.NotNil(t, hello.Conn.LocalAddr())
					return c.gives, c.err
				}
				if c.change != nil {
					c.change(ours)
				}
				var seen atomic.Pointer[x509.Certificate]
				theirs := trusting(authority, issue(t, &authority, ipB))
				theirs.VerifyConnection = func(s tls.ConnectionState) error {
					seen.Store(s.PeerCertificates[0])
					return nil
				}
				a, b := start(t, network.Host(ipA), Config{TLS: ours}), start(t, network.Host(ipB), Config{TLS: theirs})
				presented := func(from *Transport, to string) string {
					conn, err := from.Gossip().Dial(t.Context(), to)
					require.NoError(t, err)
					defer conn.Close()
					return seen.Load().Subject.CommonName
				}
				assert.Equal(t, c.answers.Leaf.Subject.CommonName, presented(b.Transport, addrA), "when it answers")
				assert.Equal(t, c.dials.Leaf.Subject.CommonName, presented(a.Transport, addrB), "when it dials")
			})
		})
	}
}
