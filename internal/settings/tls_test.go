package settings

import (
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/peerlock/peerlock/internal/harness/certs"
)

func TestPEMAsPeopleSaveIt(t *testing.T) {
	ca, other := certs.NewAuthority(t), certs.NewAuthority(t)
	cert, key := ca.Issue(time.Hour)
	flags, clean := TLS{}, tlsFiles{cert, key, other.PEM + ca.PEM}
	want, err := flags.parse(clean)
	require.NoError(t, err)
	for name, save := range map[string]func(string) string{
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(s, "\n", "\r\n"))
			return s
		},
		"a mark":       func(s string) string { return "\ufeff" + s },
		"indented":     func(s string) string { return "  " + strings.ReplaceAll(s, "\n", " \r\n  ") },
		"run together": func(s string) string { return strings.TrimSpace(strings.ReplaceAll(s, "-\n-", "--")) },
	} {
		got, err := flags.parse(tlsFiles{save(clean.cert), save(clean.key), save(clean.ca)})
		require.NoError(t, err, name)
		require.Equal(t, want.Certificates, got.Certificates, name)
		require.True(t, want.RootCAs.Equal(got.RootCAs), name)
	}
	for cause, files := range map[string]tlsFiles{
		"cut short":      {cert, key, clean.ca[:len(clean.ca)-40]},
		"nothing in PEM": {"", key, ca.PEM},
		"passphrase":     {cert, string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: []byte("opaque")})), ca.PEM},
		"no certificate": {cert, key, key},
	} {
		_, err := flags.parse(files)
		require.ErrorContains(t, err, cause)
	}
}
