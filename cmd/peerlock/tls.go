package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/format/input"
)

const (
	maxPEMFile     = 4 << 20     // maxPEMFile is many times the size of a system's bundle of authorities.
	reloadInterval = time.Second // reloadInterval is how often an agent reads its TLS files.
)

// tlsFlags are for a cluster with certificates of its own.
type tlsFlags struct{ cert, key, ca, serverName string }

func (f *tlsFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.cert, "tls-cert", "", "a certificate of your own, as a PEM `file`")
	flags.StringVar(&f.key, "tls-key", "", "its key, as a PEM `file`")
	flags.StringVar(&f.ca, "tls-ca", "", "the authority to trust, as a PEM `file`")
	flags.StringVar(&f.serverName, "tls-server-name", "", "the DNS `name` in every node's certificate (default: the address dialled)")
}

// tlsFiles has the contents of the files at one reading.
type tlsFiles struct{ cert, key, ca string }

func (f tlsFlags) load() (*tls.Config, error) {
	if f.cert == "" || f.key == "" || f.ca == "" {
		return nil, errors.New("--tls-cert, --tls-key and --tls-ca go together, and --tls-server-name needs them")
	}
	files, err := f.read()
	if err != nil {
		return nil, err
	}
	return f.parse(files)
}

func (f tlsFlags) read() (tlsFiles, error) {
	cert, errCert := readFile("--tls-cert", f.cert, maxPEMFile)
	key, errKey := readFile("--tls-key", f.key, maxPEMFile)
	ca, errCA := readFile("--tls-ca", f.ca, maxPEMFile)
	return tlsFiles{cert, key, ca}, cmp.Or(errCert, errKey, errCA)
}

func (f tlsFlags) parse(files tlsFiles) (*tls.Config, error) {
	cert, errCert := strictPEM("--tls-cert", f.cert, files.cert)
	key, errKey := strictPEM("--tls-key", f.key, files.key)
	ca, errCA := strictPEM("--tls-ca", f.ca, files.ca)
	if err := cmp.Or(errCert, errKey, errCA); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil && bytes.Contains(key, []byte("ENCRYPTED")) {
		return nil, fmt.Errorf("--tls-key: %s is encrypted; remove its passphrase with 'openssl pkey'", f.key)
	} else if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(ca) {
		return nil, fmt.Errorf("--tls-ca: %s has no certificate in PEM form", f.ca)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: authorities, ClientCAs: authorities, ServerName: f.serverName}, nil
}

// strictPEM returns a file's text in the form that package pem needs. It fails on a damaged block, which package pem
// would silently skip.
func strictPEM(flag, path, text string) ([]byte, error) {
	text = "\n" + strings.Join(input.Lines(text), "\n") + "\n"
	text = strings.ReplaceAll(text, "----------BEGIN ", "-----\n-----BEGIN ") // Files may have been joined with no newline.
	blocks := 0
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		blocks++
	}
	switch {
	case blocks < strings.Count(text, "\n-----BEGIN "):
		return nil, fmt.Errorf("%s: %s has a PEM block that is cut short or damaged; copy the file again", flag, path)
	case blocks == 0:
		return nil, fmt.Errorf("%s: %s has nothing in PEM form; save it as UTF-8 text with a -----BEGIN line", flag, path)
	}
	return []byte(text), nil
}

// reloadCertificate makes config present the last good certificate that the files have held. It reads them in the
// background, so that no handshake waits for a disk.
func (f tlsFlags) reloadCertificate(ctx context.Context, config *tls.Config, log *zap.Logger) {
	var current atomic.Pointer[tls.Certificate]
	current.Store(&config.Certificates[0])
	config.Certificates = nil
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil }
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return current.Load(), nil }
	if slices.ContainsFunc([]string{f.cert, f.key, f.ca}, isStream) {
		return
	}
	renew := func(files tlsFiles) error {
		fresh, err := f.parse(files)
		if err != nil {
			return err
		}
		if pair := &fresh.Certificates[0]; !slices.EqualFunc(pair.Certificate, current.Load().Certificate, bytes.Equal) {
			if err := verify(config.RootCAs, pair); err != nil && verify(config.RootCAs, current.Load()) == nil {
				return fmt.Errorf("this agent would refuse the new --tls-cert from a peer, so it keeps the old one: %w; "+
					"issue another or, for a new authority, add that to --tls-ca and restart every agent", err)
			}
			current.Store(pair)
			log.Info("certificate renewed")
		}
		if !fresh.RootCAs.Equal(config.RootCAs) {
			return errors.New("--tls-ca has changed; restart the agent to trust what it holds")
		}
		return nil
	}
	go func() {
		var last *tlsFiles
		for tick := time.Tick(reloadInterval); ; {
			select {
			case <-tick:
			case <-ctx.Done():
				return
			}
			files, err := f.read()
			if last != nil && files == *last {
				continue
			}
			if last = &files; err == nil {
				err = renew(files)
			}
			if err != nil {
				log.Warn("cannot take up the TLS files as they are", zap.Error(err))
			}
		}
	}()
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

// checkNames warns about a certificate that peers will refuse because of its names. Peers dial by IP address.
func checkNames(config *tls.Config, log *zap.Logger) {
	switch leaf := config.Certificates[0].Leaf; {
	case leaf == nil: // A setting of GODEBUG can leave Leaf unset.
	case config.ServerName == "" && len(leaf.IPAddresses) == 0:
		log.Warn("the certificate holds no IP address; give every node and client --tls-server-name, with a name that all certificates hold",
			zap.Strings("names", leaf.DNSNames))
	case config.ServerName != "" && leaf.VerifyHostname(config.ServerName) != nil:
		log.Warn("the certificate is not for --tls-server-name, which every node's must be", zap.Strings("names", leaf.DNSNames))
	}
}

// isStream reports whether a path is a pipe or similar file, which can be read only once.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}
