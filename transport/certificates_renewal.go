package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
)

type getCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error)

// preferringCallback makes c present the certificate from GetCertificate, both when it accepts and when it dials.
// Certificates is used only if the callback returns none. By default crypto/tls skips the callback for a caller that
// sends no server name, and a caller that dials an IP address sends none.
func preferringCallback(c *tls.Config) *tls.Config {
	get, fixed := c.GetCertificate, c.Certificates
	if get == nil {
		return c
	}
	c.Certificates = nil
	c.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		current, err := get(hello)
		if err == nil && current != nil || len(fixed) == 0 {
			return current, err
		}
		return firstSupported(fixed, hello.SupportsCertificate), nil
	}
	if c.GetClientCertificate != nil {
		return c
	}
	c.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		current, err := askAsServer(request.Context(), get, c.ServerName)
		switch {
		case err == nil && suitsClient(current) && request.SupportsCertificate(current) == nil:
			return current, nil
		case len(fixed) > 0:
			return firstSupported(fixed, request.SupportsCertificate), nil
		default:
			return current, err // If the peer refuses the certificate, its alert says why.
		}
	}
	return c
}

// firstSupported returns the first certificate that the peer supports, or else the first of all.
func firstSupported(all []tls.Certificate, supports func(*tls.Certificate) error) *tls.Certificate {
	i := slices.IndexFunc(all, func(c tls.Certificate) bool { return supports(&c) == nil })
	return &all[max(i, 0)]
}

// suitsClient reports whether a certificate's key usages let a caller present it.
func suitsClient(c *tls.Certificate) bool {
	leaf, err := x509.ParseCertificate(c.Certificate[0])
	if err != nil {
		return false
	}
	usages := leaf.ExtKeyUsage
	return len(usages) == 0 || slices.Contains(usages, x509.ExtKeyUsageClientAuth) || slices.Contains(usages, x509.ExtKeyUsageAny)
}

// askAsServer returns the certificate that get would present to a peer. It begins a handshake in memory to obtain a
// ClientHelloInfo. Callbacks may use that value's Context and Conn, and only crypto/tls can set its Context.
func askAsServer(ctx context.Context, get getCertificate, serverName string) (current *tls.Certificate, err error) {
	client, server := net.Pipe()
	defer server.Close()
	go func() {
		defer client.Close()
		// The handshake ends before there is anything to verify.
		_ = tls.Client(client, &tls.Config{ServerName: serverName, InsecureSkipVerify: true, MinVersion: tls.VersionTLS13}).Handshake()
	}()
	none := errors.New("the GetCertificate of TLS gave no certificate")
	_ = tls.Server(server, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		current, err = get(hello)
		return nil, none
	}}).HandshakeContext(ctx)
	if err == nil && (current == nil || len(current.Certificate) == 0) {
		return nil, none
	}
	return current, err
}
