package settings

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/shell/background"
)

const (
	// ReloadInterval is the least time between two readings of the TLS files.
	ReloadInterval = time.Second
	// reloadTimeout is the longest that a handshake waits for the disk.
	reloadTimeout = 100 * time.Millisecond
)

// A Certificate is the last good certificate that the TLS files have held. It reads them again before a handshake, so it
// needs no goroutine that would have to be stopped.
type Certificate struct {
	paths       TLS
	authorities *x509.CertPool
	log         *zap.Logger
	renewable   bool // renewable is false if a file can be read only once.

	current atomic.Pointer[tls.Certificate]
	due     atomic.Pointer[time.Time] // due is when to read the files next. It is nil while they are being read.
	last    *tlsFiles                 // last has the latest reading, if any. It belongs to the goroutine that reads.
}

// Renewable changes a Config from Credentials.Load, so that it presents a renewed certificate on its next connections.
func (t TLS) Renewable(config *tls.Config, log *zap.Logger) *Certificate {
	c := &Certificate{paths: t, authorities: config.RootCAs, log: log, renewable: !slices.ContainsFunc([]string{t.Cert, t.Key, t.CA}, IsStream)}
	c.current.Store(&config.Certificates[0])
	c.due.Store(new(time.Now().Add(ReloadInterval)))
	config.Certificates = nil
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.get(), nil }
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.get(), nil }
	return c
}

// Watch reads the files until ctx ends, so that the log tells of a bad file before a handshake needs it.
func (c *Certificate) Watch(ctx context.Context) {
	for background.Sleep(ctx, ReloadInterval) {
		c.get()
	}
}

func (c *Certificate) get() *tls.Certificate {
	if due := c.due.Load(); c.renewable && due != nil && !time.Now().Before(*due) && c.due.CompareAndSwap(due, nil) {
		background.Await(background.Go(c.reload), reloadTimeout)
	}
	return c.current.Load()
}

func (c *Certificate) reload() {
	defer c.due.Store(new(time.Now().Add(ReloadInterval)))
	files, err := c.paths.read()
	if c.last != nil && files == *c.last {
		return
	}
	if c.last = &files; err == nil {
		err = c.renew(files)
	}
	if err != nil {
		c.log.Warn("cannot take up the TLS files as they are", zap.Error(err))
	}
}

func (c *Certificate) renew(files tlsFiles) error {
	fresh, err := c.paths.parse(files)
	if err != nil {
		return err
	}
	if pair, old := &fresh.Certificates[0], c.current.Load(); !slices.EqualFunc(pair.Certificate, old.Certificate, bytes.Equal) {
		if err := verify(c.authorities, pair); err != nil && verify(c.authorities, old) == nil {
			return fmt.Errorf("this node would refuse the new certificate from a peer, so it keeps the old one: %w; "+
				"issue another or, for a new authority, add that to %s and restart every node", err, c.paths.CA)
		}
		c.current.Store(pair)
		c.log.Info("certificate renewed")
	}
	if !fresh.RootCAs.Equal(c.authorities) {
		return errors.New(c.paths.CA + " has changed; restart the node to trust what it holds")
	}
	return nil
}

// verify checks a certificate as a peer with these authorities would, except that it ignores the names.
func verify(authorities *x509.CertPool, pair *tls.Certificate) error {
	chain, err := x509.ParseCertificates(slices.Concat(pair.Certificate...))
	if err != nil {
		return err
	}
	between := x509.NewCertPool()
	for _, c := range chain[1:] {
		between.AddCert(c)
	}
	at := slices.MaxFunc([]time.Time{time.Now(), chain[0].NotBefore}, time.Time.Compare) // The issuer's clock may be ahead.
	_, err = chain[0].Verify(x509.VerifyOptions{Roots: authorities, Intermediates: between, CurrentTime: at})
	return err
}

// IsStream reports whether a path is a pipe or similar file, which can be read only once.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}
