package settings

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/transport"
)

// MaxSecretFile is the size limit of a secret file. It is far more than eight secrets need.
const MaxSecretFile = 64 << 10

const secretVariable = "PEERLOCK_SECRET"

// Credentials are the settings that nodes and clients have in common.
type Credentials struct {
	Cluster, SecretFile string
	TLS                 TLS
	insecure            bool
}

// AddFlags adds a flag for each setting.
func (c *Credentials) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.Cluster, "cluster", "peerlock", "the cluster's `name`")
	flags.StringVar(&c.SecretFile, "secret-file", "", "the `file` with the secret")
	c.TLS.addFlags(flags)
	flags.BoolVar(&c.insecure, "insecure", false, "allow no secret beyond loopback")
}

// Load reads the secret and the TLS files.
func (c *Credentials) Load() (cfg transport.Config, err error) {
	cfg = transport.Config{Cluster: c.Cluster, Insecure: c.insecure}
	if cfg.Secret, err = c.readSecret(); err != nil {
		return cfg, err
	}
	if c.TLS != (TLS{}) {
		cfg.TLS, err = c.TLS.load()
	}
	return cfg, err
}

// readSecret returns the text of the secret unparsed, so that the library parses it as it does for any program.
func (c *Credentials) readSecret() (string, error) {
	if c.SecretFile == "" {
		if text := os.Getenv(secretVariable); input.Value(text) != "" {
			return text, nil
		}
		return "", nil
	}
	text, err := ReadFile("--secret-file", c.SecretFile, MaxSecretFile)
	if err == nil && len(input.Lines(text)) == 0 {
		err = fmt.Errorf("--secret-file: %s is empty, or holds only blanks or NUL bytes; make a secret with 'peerlock keygen'", c.SecretFile)
	}
	return text, err
}

// ReadFile reads the file that a flag names.
func ReadFile(flag, path string, limit int) (string, error) {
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
