package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/peerlock/peerlock/transport"
)

// maxSecretFile is far more than the secrets of a rollout take.
const maxSecretFile = 64 << 10

// credentials are the flags that agents and clients have in common.
type credentials struct {
	cluster, secretFile string
	cert, key, ca       string
	insecure            bool
}

func (c *credentials) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.cluster, "cluster", "peerlock", "the cluster's `name`")
	flags.StringVar(&c.secretFile, "secret-file", "", "the `file` with the secret")
	flags.StringVar(&c.cert, "tls-cert", "", "a certificate of your own, as a PEM `file`")
	flags.StringVar(&c.key, "tls-key", "", "its key, as a PEM `file`")
	flags.StringVar(&c.ca, "tls-ca", "", "the authority to trust, as a PEM `file`")
	flags.BoolVar(&c.insecure, "insecure", false, "allow no secret beyond loopback")
}

// load reads the files. The first line of secrets is the one to use; any others are accepted too.
func (c *credentials) load() (transport.Config, error) {
	cfg := transport.Config{Cluster: c.cluster, Insecure: c.insecure}
	text, err := c.readSecrets()
	if err != nil {
		return cfg, failf(exitUsage, "--secret-file: %w", err)
	}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		switch line = strings.TrimSpace(line); {
		case line == "":
		case cfg.Secret == "":
			cfg.Secret = line
		default:
			cfg.AcceptSecrets = append(cfg.AcceptSecrets, line)
		}
	}
	if c.secretFile != "" && cfg.Secret == "" {
		return cfg, failf(exitUsage, "--secret-file: %s is empty; make a secret with 'peerlock keygen'", c.secretFile)
	}
	if c.cert != "" || c.key != "" || c.ca != "" {
		cfg.TLS, err = c.loadTLS()
	}
	return cfg, withCode(exitUsage, err)
}

func (c *credentials) readSecrets() (string, error) {
	if c.secretFile == "" {
		return os.Getenv("PEERLOCK_SECRET"), nil
	}
	file, err := os.Open(c.secretFile)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSecretFile+1))
	if len(text) > maxSecretFile {
		return "", fmt.Errorf("%s is too long to be a secret; make one with 'peerlock keygen'", c.secretFile)
	}
	return string(text), err
}

func (c *credentials) loadTLS() (*tls.Config, error) {
	if c.cert == "" || c.key == "" || c.ca == "" {
		return nil, errors.New("--tls-cert, --tls-key and --tls-ca go together")
	}
	pair, err := tls.LoadX509KeyPair(c.cert, c.key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	text, err := os.ReadFile(c.ca)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("--tls-ca: %s has no certificate in PEM form", c.ca)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: authorities, ClientCAs: authorities}, nil
}
