package transport

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/text/encoding/unicode"

	"github.com/peerlock/peerlock/internal/rig/memnet"
	"github.com/peerlock/peerlock/internal/wire"
)

const (
	comment = "# production key, rotated in March"
	word    = "4fJq0-Zk8PzL1xWm"
	pemKey  = "-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIAAAAAAA\n-----END PRIVATE KEY-----"
)

func utf16(text string) string {
	text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return text
}

var secretFiles = map[string]struct {
	text    string
	secrets []string
	agent   bool // An agent of the first release with this file is a peer.
}{
	"clean":                {secret + "\n", []string{secret}, true},
	"a byte order mark":    {"\ufeff" + secret + "\r\n", []string{secret}, true},
	"two":                  {secret + "\r\n\r\n " + otherSecret, []string{secret, otherSecret}, true},
	"two files joined":     {"\ufeff" + secret + "\n\ufeff" + otherSecret, []string{secret, otherSecret}, true},
	"a comment first":      {"\ufeff" + comment + "\r\n" + secret + "\r\n", []string{secret}, true},
	"a comment last":       {secret + "\n  " + comment, []string{secret}, true},
	"one commented out":    {secret + "\n#" + otherSecret, []string{secret}, true},
	"other comments":       {secret + "\n//the production key\n; rotated in March\n--------------------\n/* by the night shift */", []string{secret}, true},
	"a comment in Latin-1": {secret + "\n# la cl\xe9 de production", []string{secret}, true},
	"a remark after it":    {word + "  " + comment, []string{word}, true},
	"a # in a phrase":      {"the secret is # seventeen", []string{"the secret is # seventeen"}, true},
	"a password with #":    {"#" + word + "\n", []string{"#" + word}, true},
	"quotes":               {`"` + secret + `"`, []string{secret}, true},
	"quotes on each":       {"'" + secret + "'\n'" + otherSecret + "'", []string{secret, otherSecret}, true},
	"base64 with slashes":  {"//" + word + "\n" + comment, []string{"//" + word}, true},
	"bytes":                {"\x80\xfe\x00" + secret, []string{"\x80\xfe\x00" + secret}, true},
	"quotes round all":     {`"` + comment + "\n" + secret + `"`, []string{secret}, false},
	"UTF-16":               {utf16(comment + "\r\n" + secret + "\r\n"), []string{secret}, false},
	"padded with NULs":     {secret + "\n" + strings.Repeat("\x00", 20), []string{secret}, false},
	"wrapped":              {secret + "\r\nQQ==\r\n", []string{secret + "\nQQ=="}, false},
	"many lines":           {strings.Repeat(secret+"\n", 9), []string{strings.Repeat(secret+"\n", 8) + secret}, false},
	"PEM":                  {pemKey + "\n", []string{pemKey}, false}, // It starts, but lets in whoever offers the first line.
}

// keysOf derives a key from each text as the first release does, with no parser.
func keysOf(t *testing.T, texts ...string) (keys []key) {
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" {
			k, err := deriveKey("peerlock", text)
			require.NoError(t, err)
			keys = append(keys, k)
		}
	}
	return keys
}

// linesOf splits a file as the first release's command does.
func linesOf(text string) []string { return strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") }

// admits reports whether ends with these keys agree on one, whichever calls.
func admits(ours, theirs []key) bool {
	agree := func(caller, callee []key) bool {
		id := &identity{site: new(atomic.Uint64), keys: callee}
		hello := id.hello()
		for _, k := range caller {
			hello.Keys = append(hello.Keys, k.id)
		}
		_, err := id.judge(hello)
		return err == nil && len(hello.Keys) <= 1+maxAcceptSecrets
	}
	return agree(ours, theirs) && agree(theirs, ours)
}

func TestKeysAreThoseOfTheFirstRelease(t *testing.T) {
	assert.Equal(t, "d8789a83587ec1a6", fmt.Sprintf("%016x", keysOf(t, secret)[0].id))
}

func TestSecretFiles(t *testing.T) {
	for name, c := range secretFiles {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.secrets, parseSecrets(c.text).secrets)
			for _, cfg := range []Config{{Secret: c.text}, {Secret: "yet another long secret", AcceptSecrets: []string{c.text}}} {
				id, err := newIdentity(cfg)
				require.NoError(t, err)
				for _, s := range c.secrets {
					assert.True(t, admits(id.keys, keysOf(t, s)), "the clean secret")
				}
				assert.True(t, admits(id.keys, keysOf(t, c.text)), "the first release's library")
				assert.True(t, !c.agent || admits(id.keys, keysOf(t, linesOf(c.text)...)), "its agent")
				for _, line := range linesOf(c.text) {
					if !strings.Contains(line, c.secrets[0]) && !strings.Contains(line, c.secrets[len(c.secrets)-1]) {
						assert.False(t, admits(id.keys, keysOf(t, line)), "%q alone", line)
					}
				}
			}
		})
	}
}

func TestACommentLetsNobodyIn(t *testing.T) {
	for name, cfg := range map[string]Config{
		"in a file":           {Secret: comment + "\n" + secret},
		"as Secret":           {Secret: comment, AcceptSecrets: []string{secret}},
		"among AcceptSecrets": {Secret: secret, AcceptSecrets: []string{comment}},
	} {
		t.Run(name, func(t *testing.T) {
			for caller, detail := range map[string]string{secret: "", `"` + comment + `"`: "different secret"} {
				simulate(t, func(t *testing.T, network *memnet.Network) {
					requireVerdict(t, start(t, network.Host(ipA), Config{Secret: caller}), start(t, network.Host(ipB), cfg), wire.Refused, detail)
				})
			}
		})
	}
}

func TestASecretThatLooksLikeACommentGoesInQuotes(t *testing.T) {
	const awkward = "#1 of all the passphrases"
	_, err := newIdentity(Config{Secret: awkward})
	require.ErrorContains(t, err, "in quotes")
	id, err := newIdentity(Config{Secret: `"` + awkward + `"`})
	require.NoError(t, err)
	assert.Equal(t, keysOf(t, awkward)[0].id, id.keys[0].id)
}

func TestADoubtfulSecretIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		comment + "\n" + word + "\n" + word + "2": "",
		"#" + word:                        "put it in quotes",
		word + " #rotated":                "a line of its own",
		"PEERLOCK_SECRET=" + word:         "a line of its own",
		"Key:\n" + word:                   "read as one secret",
		"the key for production\n" + word: "if it is a comment",
		utf16(word + "\r\n")[2:]:          "UTF-16",
	} {
		core, logs := observer.New(zap.WarnLevel)
		id, err := newIdentity(Config{Secret: text, Logger: zap.New(core)})
		require.NoError(t, err)
		if want == "" {
			assert.Zero(t, logs.Len())
			continue
		}
		require.Equal(t, 1, logs.Len())
		assert.Contains(t, logs.All()[0].ContextMap()["why"], want)
		_, err = id.judge(id.hello())
		assert.ErrorContains(t, err, want, "a client has no log")
	}
}

func TestKeysFitInAHello(t *testing.T) {
	id, err := newIdentity(Config{Secret: strings.Repeat(word+"\n", 7) + word + "2"})
	require.NoError(t, err)
	assert.True(t, admits(id.keys, keysOf(t, word+"2")))
	assert.Contains(t, id.doubt, "keep fewer")
}
