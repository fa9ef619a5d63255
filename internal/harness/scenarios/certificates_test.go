package scenarios

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/testbed"
)

// certificate returns a setting with a new certificate for the first four machines, which trusts only itself.
func certificate(t *testing.T) func(*spec) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	for i := range 4 {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(testbed.IP(i)))
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(leaf)
	return func(s *spec) {
		s.Secret, s.Insecure = "", false
		s.TLS = &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
			RootCAs:      pool, ClientCAs: pool,
		}
	}
}

// With no Secret there is no key for packets, so gossip has only TCP.
func TestOwnCertificatesAndNoSecret(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		specs := w.specs(4, certificate(t), func(s *spec) { s.Join, s.Expect = s.Join[:1], 3 })
		a, b, c := w.start(specs[0]), w.start(specs[1]), w.start(specs[2])
		w.serve(forming, a, b, c)
		stranger := w.start(specs[3], certificate(t))
		w.shut(2*lease, stranger)
		assert.ErrorContains(t, stranger.why(), "certificate")
		w.steady(lease, a, b, c)
		assert.Empty(t, a.problemWith(b))
	})
}
