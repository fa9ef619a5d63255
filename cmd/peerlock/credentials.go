package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/transport"
)

// maxSecretFile is the size limit of a secret file. It is far more than eight secrets need.
const maxSecretFile = 64 << 10

// credentials are the flags that agents and clients have in common.
type credentials struct {
	cluster, secretFile string
	tls                 tlsFlags
	insecure            bool
}

func (c *credentials) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.cluster, "cluster", "peerlock", "the cluster's `name`")
	flags.StringVar(&c.secretFile, "secret-file", "", "the `file` with the secret")
	c.tls.addFlags(flags)
	flags.BoolVar(&c.insecure, "insecure", false, "allow no secret beyond loopback")
}

// load reads the secret and the TLS files.
func (c *credentials) load() (cfg transport.Config, err error) {
	cfg = transport.Config{Cluster: c.cluster, Insecure: c.insecure}
	if cfg.Secret, err = c.readSecret(); err != nil {
		return cfg, withCode(exitUsage, err)
	}
	if c.tls != (tlsFlags{}) {
		cfg.TLS, err = c.tls.load()
	}
	return cfg, withCode(exitUsage, err)
}

// readSecret returns the text of the secret unparsed, so that the library parses it as it does for any program.
func (c *credentials) readSecret() (string, error) {
	if c.secretFile == "" {
		if text := os.Getenv("PEERLOCK_SECRET"); input.Value(text) != "" {
			return text, nil
		}
		return "", nil
	}
	text, err := readFile("--secret-file", c.secretFile, maxSecretFile)
	if err == nil && len(input.Lines(text)) == 0 {
		err = fmt.Errorf("--secret-file: %s is empty, or holds only blanks or NUL bytes; make a secret with 'peerlock keygen'", c.secretFile)
	}
	return text, err
}

// readFile reads the file that a flag names.
func readFile(flag, path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", flag, err)
	case len(text) > limit:
		return "", fmt.Errorf("%s: %s is too long, at over %d KiB; check that it is the right file", flag, path, limit>>10)
	}
	return string(text), nil
}
