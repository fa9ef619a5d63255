package transport

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

// issue returns a certificate for ips and the name "node", or with no parent that of an authority.
func issue(t *testing.T, parent *tls.Certificate, ips ...string) tls.Certificate {
	return issueFor(t, parent, nil, ips...)
}

func issueFor(t *testing.T, parent *tls.Certificate, usages []x509.ExtKeyUsage, ips ...string) tls.Certificate {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, DNSNames: []string{"node"}, ExtKeyUsage: usages,
		NotAfter: time.Now().AddDate(1, 0, 0), IsCA: parent == nil, BasicConstraintsValid: true,
	}
	for _, ip := range ips {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(ip))
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: private}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, public, parent.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}

func trusting(authority, own tls.Certificate) *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(authority.Leaf)
	return &tls.Config{RootCAs: pool, Certificates: []tls.Certificate{own}}
}

func TestCertificates(t *testing.T) {
	authority, rival := issue(t, nil), issue(t, nil)
	good, nameOnly, forged := issue(t, &authority, ipA, ipB), issue(t, &authority), issue(t, &rival, ipA, ipB)
	with := func(own tls.Certificate, change func(*tls.Config)) *tls.Config {
		c := trusting(authority, own)
		change(c)
		return c
	}
	member, stranger := trusting(authority, good), trusting(authority, forged)
	// Left to itself, a caller would hold back a certificate from an authority that was not asked for.
	stranger.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &forged, nil }
	pinning := func(own tls.Certificate) *tls.Config {
		return &tls.Config{
			Certificates: []tls.Certificate{own}, InsecureSkipVerify: true,
			VerifyConnection: func(s tls.ConnectionState) error {
				if !s.PeerCertificates[0].Equal(good.Leaf) {
					return errors.New("not the pinned one")
				}
				return nil
			},
		}
	}
	reloading := with(good, func(c *tls.Config) {
		c.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
			return &tls.Config{Certificates: []tls.Certificate{good}}, nil
		}
	})
	for name, c := range map[string]struct {
		caller, callee *tls.Config
		detail         string
	}{
		"one authority":           {member, member, ""},
		"a caller of another":     {stranger, member, "unknown certificate authority"},
		"a callee of another":     {member, stranger, "unknown authority"},
		"no IP address":           {member, trusting(authority, nameOnly), "IP SANs"},
		"a ServerName":            {with(good, func(c *tls.Config) { c.ServerName = "node" }), trusting(authority, nameOnly), ""},
		"a lax ClientAuth":        {stranger, with(good, func(c *tls.Config) { c.ClientAuth = tls.RequireAnyClientCert }), "unknown certificate authority"},
		"own checks":              {pinning(good), pinning(good), ""},
		"own checks of a caller":  {pinning(forged), pinning(good), "bad certificate"},
		"own checks of a callee":  {pinning(good), pinning(forged), "not the pinned one"},
		"reloaded":                {member, reloading, ""},
		"reloaded, still checked": {stranger, reloading, "unknown certificate authority"},
		"only a secret":           {nil, member, "it uses TLS certificates, and this side a Secret"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *memnet.Network) {
				a := start(t, network.Host(ipA), Config{TLS: c.caller, Secret: secret})
				b := start(t, network.Host(ipB), Config{TLS: c.callee})
				requireVerdict(t, a, b, wire.Refused, c.detail)
				assert.NotNil(t, a.Gossip().Send)
				assert.Nil(t, b.Gossip().Send, "it has no key for packets")
			})
		})
	}
	assert.Equal(t, tls.NoClientCert, member.ClientAuth, "the user's value is not changed")
}

func TestAClientChecksTheNameThatItDialled(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		authority := issue(t, nil)
		config := trusting(authority, issue(t, &authority))
		start(t, network.Host(ipB), Config{TLS: config})
		network.SetName("node", ipB)
		client, err := Dial(t.Context(), Config{TLS: config, Network: network.Host(ipC)}, "node")
		require.NoError(t, err)
		defer client.Close()
		assert.NoError(t, checkHealth(t.Context(), client))
	})
}

func TestCertificatesThatWouldLetAnybodyIn(t *testing.T) {
	own := []tls.Certificate{issue(t, nil)}
	for config, want := range map[*tls.Config]string{
		{RootCAs: x509.NewCertPool()}: "TLS has no certificate",
		{Certificates: own}:           "set its RootCAs",
		{Certificates: own, RootCAs: x509.NewCertPool(), InsecureSkipVerify: true}: "leave InsecureSkipVerify off",
	} {
		_, err := Listen(Config{TLS: config, Network: memnet.New().Host(ipA)})
		assert.ErrorContains(t, err, want)
	}
}
