package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
)

// mutual returns a copy of a user's TLS configuration in which both ends verify each other.
func mutual(user *tls.Config) (*tls.Config, error) {
	if len(user.Certificates) == 0 && user.GetCertificate == nil && user.GetClientCertificate == nil {
		return nil, errors.New("TLS has no certificate: set its Certificates or GetCertificate")
	}
	c := user.Clone()
	c.RootCAs = cmp.Or(c.RootCAs, c.ClientCAs)
	if !hasCustomVerifier(c) && (c.RootCAs == nil || c.InsecureSkipVerify) {
		return nil, errors.New("TLS would accept peers from outside the cluster: set its RootCAs to the cluster's authority, and leave InsecureSkipVerify off")
	}
	if choose := c.GetConfigForClient; choose != nil {
		c.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen == nil || err != nil {
				return nil, err
			}
			chosen = chosen.Clone()
			chosen.RootCAs = cmp.Or(chosen.RootCAs, c.RootCAs)
			if chosen.RootCAs == nil && chosen.ClientCAs == nil && !hasCustomVerifier(chosen) {
				return nil, errors.New("TLS would accept peers from outside the cluster: set ClientCAs in what GetConfigForClient returns")
			}
			return verifyingClients(preferringCallback(chosen)), nil
		}
	}
	return verifyingClients(preferringCallback(c)), nil
}

// hasCustomVerifier reports whether the user verifies peers in a callback.
func hasCustomVerifier(c *tls.Config) bool {
	return c.VerifyConnection != nil || c.VerifyPeerCertificate != nil
}

// verifyingClients makes c require and verify a certificate from each caller.
func verifyingClients(c *tls.Config) *tls.Config {
	c.MinVersion = tls.VersionTLS13
	c.SessionTicketsDisabled = true // A resumed session would skip VerifyPeerCertificate.
	c.ClientCAs = cmp.Or(c.ClientCAs, c.RootCAs)
	if hasCustomVerifier(c) && (c.ClientAuth == tls.RequireAnyClientCert || c.ClientCAs == nil && c.InsecureSkipVerify) {
		c.ClientAuth = tls.RequireAnyClientCert
	} else {
		c.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return c
}
