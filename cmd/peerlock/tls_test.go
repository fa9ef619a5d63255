//go:build linux || darwin

package main

import (
	"crypto/x509"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/certs"
)

type tlsFlags struct{ cert, key, ca, serverName string }

// issueFiles writes a new certificate, its key and its authority to files.
func issueFiles(t *testing.T, a *certs.Authority, life time.Duration) tlsFlags {
	cert, key := a.Issue(life)
	return tlsFlags{writeFile(t, "cert", cert), writeFile(t, "key", key), writeFile(t, "ca", a.PEM), certs.ServerName}
}

func (f tlsFlags) args(more ...string) []string {
	return append(more, "--tls-cert="+f.cert, "--tls-key="+f.key, "--tls-ca="+f.ca, "--tls-server-name="+f.serverName)
}

func TestAgentPicksUpARenewedCertificate(t *testing.T) {
	t.Parallel()
	ca := certs.NewAuthority(t)
	good, expired := issueFiles(t, ca, time.Hour), issueFiles(t, ca, -time.Hour)
	a := startAgent(t, good.args("--name=a", "--expect=1")...)
	b := startAgent(t, expired.args("--name=b", "--join="+a.addr)...)
	require.Contains(t, b.ask(good.args("status")...).Exits(exitUnavailable), "expired")

	cert, key := ca.Issue(time.Hour)
	require.NoError(t, os.WriteFile(expired.cert, []byte(cert), 0o600))
	b.Says("does not match") // Half renewed, it goes on with what it had.
	require.Contains(t, b.ask(good.args("status")...).Exits(exitUnavailable), "expired")
	require.NoError(t, os.WriteFile(expired.key, []byte(key), 0o600))
	b.Says("certificate renewed")
	b.ask(append(good.args("run"), "job", "--", "true")...).Exits(0) // It has joined, so it calls with the new one too.

	require.NoError(t, os.WriteFile(expired.ca, []byte(ca.PEM+certs.NewAuthority(t).PEM), 0o600))
	b.Says("restart the node")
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
			ca := certs.NewAuthority(t)
			files, next := issueFiles(t, ca, time.Hour), ca
			a := startAgent(t, files.args("--name=a", "--expect=1")...)
			if c.foreign {
				next = certs.NewAuthority(t)
			}
			end := time.Now().Add(c.life)
			cert, key := next.Sign(&x509.Certificate{NotBefore: end.Add(-59 * time.Minute), NotAfter: end})
			for path, text := range map[string]string{files.cert: cert, files.key: key, files.ca: next.PEM} {
				require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			}
			a.Says("keeps the old one")
			a.ask(append(issueFiles(t, ca, time.Hour).args("run"), "job", "--", "true")...).Exits(0)
		})
	}
}

func TestTheServerNameIsChecked(t *testing.T) {
	t.Parallel()
	files := issueFiles(t, certs.NewAuthority(t), time.Hour)
	for name, want := range map[string]string{"": "IP SANs", "other.test": "not other.test"} {
		files.serverName = name
		a := startAgent(t, files.args("--expect=1")...)
		a.Says("--tls-server-name")
		require.Contains(t, a.ask(files.args("status")...).Exits(exitUnavailable), want)
	}
}
