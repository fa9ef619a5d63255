package settings

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/internal/format/input"
)

// maxPEMFile is many times the size of a system's bundle of authorities.
const maxPEMFile = 4 << 20

// TLS names the files of a node that has a certificate of its own.
type TLS struct{ Cert, Key, CA, ServerName string }

func (f *TLS) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.Cert, "tls-cert", "", "a certificate of your own, as a PEM `file`")
	flags.StringVar(&f.Key, "tls-key", "", "its key, as a PEM `file`")
	flags.StringVar(&f.CA, "tls-ca", "", "the authority to trust, as a PEM `file`")
	flags.StringVar(&f.ServerName, "tls-server-name", "", "the DNS `name` in every node's certificate (default: the address dialled)")
}

// tlsFiles has the contents of the files at one reading.
type tlsFiles struct{ cert, key, ca string }

func (f TLS) load() (*tls.Config, error) {
	if f.Cert == "" || f.Key == "" || f.CA == "" {
		return nil, errors.New("--tls-cert, --tls-key and --tls-ca go together, and --tls-server-name needs them")
	}
	files, err := f.read()
	if err != nil {
		return nil, err
	}
	return f.parse(files)
}

func (f TLS) read() (tlsFiles, error) {
	cert, errCert := ReadFile("--tls-cert", f.Cert, maxPEMFile)
	key, errKey := ReadFile("--tls-key", f.Key, maxPEMFile)
	ca, errCA := ReadFile("--tls-ca", f.CA, maxPEMFile)
	return tlsFiles{cert, key, ca}, cmp.Or(errCert, errKey, errCA)
}

func (f TLS) parse(files tlsFiles) (*tls.Config, error) {
	cert, errCert := strictPEM("--tls-cert", f.Cert, files.cert)
	key, errKey := strictPEM("--tls-key", f.Key, files.key)
	ca, errCA := strictPEM("--tls-ca", f.CA, files.ca)
	if err := cmp.Or(errCert, errKey, errCA); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil && bytes.Contains(key, []byte("ENCRYPTED")) {
		return nil, fmt.Errorf("--tls-key: %s is encrypted; remove its passphrase with 'openssl pkey'", f.Key)
	} else if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(ca) {
		return nil, fmt.Errorf("--tls-ca: %s has no certificate in PEM form", f.CA)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: authorities, ClientCAs: authorities, ServerName: f.ServerName}, nil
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
