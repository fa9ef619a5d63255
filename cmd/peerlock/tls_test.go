//go:build linux || darwin

package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const testServerName = "peerlock.test"

type authority struct {
	t    *testing.T
	cert *x509.Certificate
	key  ed25519.PrivateKey
	pem  string
}

func newAuthority(t *testing.T) *authority {
	a := &authority{t: t}
	a.pem, _ = a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "tests"}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return a
}

// issue returns a certificate that holds only a DNS name, and its key.
func (a *authority) issue(life time.Duration) (cert, key string) {
	return a.sign(&x509.Certificate{DNSNames: []string{testServerName}, NotAfter: time.Now().Add(life)})
}

func (a *authority) sign(template *x509.Certificate) (cert, key string) {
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

func (a *authority) files(life time.Duration) tlsFlags {
	cert, key := a.issue(life)
	return tlsFlags{writeFile(a.t, "cert", cert), writeFile(a.t, "key", key), writeFile(a.t, "ca", a.pem), testServerName}
}

func (f tlsFlags) args(more ...string) []string {
	return append(more, "--tls-cert="+f.cert, "--tls-key="+f.key, "--tls-ca="+f.ca, "--tls-server-name="+f.serverName)
}

func TestAgentPicksUpARenewedCertificate(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	good, expired := ca.files(time.Hour), ca.files(-time.Hour)
	a := startAgent(t, good.args("--name=a", "--expect=1")...)
	b := startAgent(t, expired.args("--name=b", "--join="+a.addr)...)
	require.Contains(t, b.ask(good.args("status")...).Exits(exitUnavailable), "expired")

	cert, key := ca.issue(time.Hour)
	require.NoError(t, os.WriteFile(expired.cert, []byte(cert), 0o600))
	b.Says("does not match") // Half renewed, it goes on with what it had.
	require.Contains(t, b.ask(good.args("status")...).Exits(exitUnavailable), "expired")
	require.NoError(t, os.WriteFile(expired.key, []byte(key), 0o600))
	b.Says("certificate renewed")
	b.ask(append(good.args("run"), "job", "--", "true")...).Exits(0) // It has joined, so it calls with the new one too.

	require.NoError(t, os.WriteFile(expired.ca, []byte(ca.pem+newAuthority(t).pem), 0o600))
	b.Says("restart the agent")
	require.NotContains(t, a.Err.String(), "--tls")
}

// Its peers trust what it does.
func TestAgentKeepsItsCertificateWhenPeersWouldRefuseTheNext(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		foreign bool
		life    time.Duration
	}{"new authority": {true, time.Hour}, "expired": {false, -time.Hour}, "both": {true, -time.Hour}} {
		t.Run(name, func(t *testing.T) {
			ca := newAuthority(t)
			files, next := ca.files(time.Hour), ca
			a := startAgent(t, files.args("--name=a", "--expect=1")...)
			if c.foreign {
				next = newAuthority(t)
			}
			end := time.Now().Add(c.life)
			cert, key := next.sign(&x509.Certificate{NotBefore: end.Add(-59 * time.Minute), NotAfter: end})
			for path, text := range map[string]string{files.cert: cert, files.key: key, files.ca: next.pem} {
				require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			}
			a.Says("keeps the old one")
			a.ask(append(ca.files(time.Hour).args("run"), "job", "--", "true")...).Exits(0)
		})
	}
}

func TestTheServerNameIsChecked(t *testing.T) {
	t.Parallel()
	files := newAuthority(t).files(time.Hour)
	for name, want := range map[string]string{"": "IP SANs", "other.test": "not other.test"} {
		files.serverName = name
		a := startAgent(t, files.args("--expect=1")...)
		a.Says("--tls-server-name")
		require.Contains(t, a.ask(files.args("status")...).Exits(exitUnavailable), want)
	}
}

func TestPEMAsPeopleSaveIt(t *testing.T) {
	ca, other := newAuthority(t), newAuthority(t)
	cert, key := ca.issue(time.Hour)
	flags, clean := tlsFlags{}, tlsFiles{cert, key, other.pem + ca.pem}
	want, err := flags.parse(clean)
	require.NoError(t, err)
	for name, save := range map[string]func(string) string{
		"UTF-16":       asPowerShellSaves,
		"a mark":       func(s string) string { return "\ufeff" + s },
		"indented":     func(s string) string { return "  " + strings.ReplaceAll(s, "\n", " \r\n  ") },
		"run together": func(s string) string { return strings.TrimSpace(strings.ReplaceAll(s, "-\n-", "--")) },
	} {
		got, err := flags.parse(tlsFiles{save(clean.cert), save(clean.key), save(clean.ca)})
		require.NoError(t, err, name)
		require.Equal(t, want.Certificates, got.Certificates, name)
		require.True(t, want.RootCAs.Equal(got.RootCAs), name)
	}
	for cause, files := range map[string]tlsFiles{
		"cut short":      {cert, key, clean.ca[:len(clean.ca)-40]},
		"nothing in PEM": {"", key, ca.pem},
		"passphrase":     {cert, string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: []byte("opaque")})), ca.pem},
		"no certificate": {cert, key, key},
	} {
		_, err := flags.parse(files)
		require.ErrorContains(t, err, cause)
	}
}
