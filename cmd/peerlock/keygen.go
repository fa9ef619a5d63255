package main

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
)

func keygenVerb() *cobra.Command {
	var out string
	verb := &cobra.Command{
		Use:   "keygen",
		Short: "Make a secret",
		Long:  "Keygen makes a secret of 256 random bits. Give the same one to every node and client.",
		Example: `  peerlock keygen --out /etc/peerlock/secret
  export PEERLOCK_SECRET=$(peerlock keygen)`,
		Args: cobra.NoArgs,
		RunE: func(verb *cobra.Command, _ []string) error {
			if out != "" {
				return writeSecret(out)
			}
			_, err := fmt.Fprintln(verb.OutOrStdout(), newSecret())
			return err
		},
	}
	verb.Flags().StringVar(&out, "out", "", "write to a new `file` that only its owner can read")
	return verb
}

func newSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return base64.RawURLEncoding.EncodeToString(key)
}

func writeSecret(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a cluster may depend on it; remove it or choose another file", path)
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, newSecret())
	return errors.Join(err, file.Close())
}
