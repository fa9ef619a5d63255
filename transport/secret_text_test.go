package transport

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/text/encoding/unicode"

	"github.com/peerlock/peerlock/internal/testkit/memnet"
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
}{
	"clean":                {secret + "\n", []string{secret}},
	"a byte order mark":    {"\ufeff" + secret + "\r\n", []string{secret}},
	"two":                  {secret + "\r\n\r\n " + otherSecret, []string{secret, otherSecret}},
	"two files joined":     {"\ufeff" + secret + "\n\ufeff" + otherSecret, []string{secret, otherSecret}},
	"a comment first":      {"\ufeff" + comment + "\r\n" + secret + "\r\n", []string{secret}},
	"a comment last":       {secret + "\n  " + comment, []string{secret}},
	"one commented out":    {secret + "\n#" + otherSecret, []string{secret}},
	"other comments":       {secret + "\n//the production key\n; rotated in March\n--------------------\n/* by the night shift */", []string{secret}},
	"a comment in Latin-1": {secret + "\n# la cl\xe9 de production", []string{secret}},
	"a remark after it":    {word + "  " + comment, []string{word}},
	"a # in a phrase":      {"the secret is # seventeen", []string{"the secret is # seventeen"}},
	"a password with #":    {"#" + word + "\n", []string{"#" + word}},
	"quotes":               {`"` + secret + `"`, []string{secret}},
	"quotes on each":       {"'" + secret + "'\n'" + otherSecret + "'", []string{secret, otherSecret}},
	"base64 with slashes":  {"//" + word + "\n" + comment, []string{"//" + word}},
	"a quoted remark":      {`"` + word + ` #1" # rotated`, []string{word + " #1"}},
	"no-break spaces":      {word + "\n//\u00a0the\u00a0production\u00a0key", []string{word}},
	"CR alone":             {comment + "\r" + word + "\r", []string{word}},
	"quotes to the end":    {"'" + word + "\n" + comment + "\n'", []string{word}},
	"quotes round all":     {`"` + comment + "\n" + secret + `"`, []string{secret}},
	"UTF-16":               {utf16(comment + "\r\n" + secret + "\r\n"), []string{secret}},
	"padded with NULs":     {secret + "\n" + strings.Repeat("\x00", 20), []string{secret}},
	"wrapped":              {secret + "\r\nQQ==\r\n", []string{secret + "\nQQ=="}},
	"many lines":           {strings.Repeat(secret+"\n", 9), []string{strings.Repeat(secret+"\n", 8) + secret}},
	"PEM":                  {pemKey + "\n", []string{pemKey}},
}

// keyIDs derives a key from each secret, with no parser.
func keyIDs(t *testing.T, secrets ...string) (ids []uint64) {
	for _, s := range secrets {
		k, err := deriveKey("peerlock", s)
		require.NoError(t, err)
		ids = append(ids, k.id)
	}
	return ids
}

func acceptedKeyIDs(t *testing.T, cfg Config) (ids []uint64) {
	id, err := newIdentity(cfg)
	require.NoError(t, err)
	for _, k := range id.keys {
		ids = append(ids, k.id)
	}
	return ids
}

func TestKeysAreDerivedAlikeInEveryBuild(t *testing.T) {
	assert.Equal(t, "d8789a83587ec1a6", fmt.Sprintf("%016x", keyIDs(t, secret)[0]))
}

func TestAFileGivesTheKeysOfItsSecretsAndNoOthers(t *testing.T) {
	const first = "yet another long secret"
	for name, c := range secretFiles {
		t.Run(name, func(t *testing.T) {
			want := keyIDs(t, c.secrets...)
			assert.Equal(t, want, acceptedKeyIDs(t, Config{Secret: c.text}))
			assert.Equal(t, append(keyIDs(t, first), want...), acceptedKeyIDs(t, Config{Secret: first, AcceptSecrets: []string{c.text}}))
		})
	}
}

func TestOtherFilesAreRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		utf16(word + "\r\n")[2:]:                      "a control character on line 1",
		comment + "\r\n\r\n" + word + "\xe9":          "is not UTF-8 text on line 3",
		"\x80\xfe\x00" + word:                         "a control character on line 1",
		"\x1b[0m" + word:                              "a control character on line 1",
		"Key:\n" + word:                               "is too short on line 1",
		word + "\nold:\n" + word + "2":                "is too short on line 2",
		word + " #rotated":                            "a # on line 1",
		"\nPEERLOCK_SECRET=" + word:                   "a variable's name or a # on line 2",
		"export PEERLOCK_SECRET=" + word:              "a variable's name or a # on line 1",
		`"# the "production" key` + "\n" + word + `"`: "a # on line 1",
		strings.Repeat("-", 20):                       "only comments",
		strings.Repeat("#", 20):                       "only comments",
		"// " + word:                                  "only comments",
	} {
		_, err := newIdentity(Config{Secret: text})
		require.ErrorContains(t, err, want, "%q", text)
		assert.NotContains(t, err.Error(), word[:4])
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
	assert.Equal(t, keyIDs(t, awkward)[0], id.keys[0].id)
}

func TestADoubtfulSecretIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		comment + "\n" + word + "\n" + word + "2": "",
		"#" + word:                        "put it in quotes",
		word + "\nQQ==":                   "one wrapped key",
		"the key for production\n" + word: "if it is a comment",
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
		_, err = id.checkHello(id.hello())
		assert.ErrorContains(t, err, want, "a client has no log")
	}
}
