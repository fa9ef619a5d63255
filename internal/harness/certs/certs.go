// Package certs makes certificates in PEM form, for tests.
package certs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// ServerName is the DNS name in the certificates of Issue.
const ServerName = "peerlock.test"

// An Authority signs certificates for a test.
type Authority struct {
	t    *testing.T
	cert *x509.Certificate
	key  ed25519.PrivateKey
	PEM  string // PEM is its own certificate.
}

// NewAuthority returns an authority that lasts an hour.
func NewAuthority(t *testing.T) *Authority {
	a := &Authority{t: t}
	a.PEM, _ = a.Sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "tests"}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return a
}

// Issue returns a certificate that holds only a DNS name, and its key.
func (a *Authority) Issue(life time.Duration) (cert, key string) {
	return a.Sign(&x509.Certificate{DNSNames: []string{ServerName}, NotAfter: time.Now().Add(life)})
}

// Sign returns a certificate with a new key, and that key.
func (a *Authority) Sign(template *x509.Certificate) (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(a.t, err)
	if template.IsCA {
		a.cert, a.key = template, private
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, a.cert, public, a.key)
	require.NoError(a.t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(a.t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}
