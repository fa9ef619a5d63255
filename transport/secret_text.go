package transport

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/peerlock/peerlock/internal/format/input"
)

// maxKeys is the most that a hello may name.
const maxKeys = 1 + maxAcceptSecrets

var (
	// Any mark but # needs a space on its line, or nothing but marks, since random secrets begin with them too.
	commentLine = regexp.MustCompile(`^(#|(//|/\*|;).*\s|--\s|[-=*/;]+$)`)
	// Only a word that is a secret by itself can have a remark after it. In a phrase, # is a character.
	remarkedLine = regexp.MustCompile(fmt.Sprintf(`^([^\s"']{%d,}|".*"|'.*')\s+#\s`, minSecret))
	// What may have been meant as a remark, or as a line of an env file.
	clutteredLine = regexp.MustCompile(fmt.Sprintf(`^\S{%d,}\s+#|^(export\s+)?PEERLOCK_SECRET=`, minSecret))
)

// A secretText is what one setting holds, which may be a whole file.
type secretText struct {
	secrets []string

	// The first release takes a text as it stands: whole in the library, and line by line in the
	// command. The spellings are those of its secrets that differ from ours and hold one of ours.
	spellings []string

	doubt string // Why its author may have meant something else.
}

func parseSecrets(text string) (t secretText) {
	lines := input.Lines(text)
	if len(lines) > 1 { // Quotes may stand round them all.
		lines = input.Lines(input.Value(strings.Join(lines, "\n")))
	}
	for _, line := range lines {
		if secret, ok := secretOn(line); ok {
			t.secrets = append(t.secrets, secret)
		}
	}
	// A line of a wrapped key may be short or, as in PEM, the same for everybody.
	fragment := func(line string) bool { return len(line) < minSecret || strings.HasPrefix(line, "-----BEGIN ") }
	phrase := func(line string) bool { return strings.ContainsAny(line, " \t") }
	switch several := len(t.secrets) > 1; {
	case len(t.secrets) == 0 && len(lines) == 1 && !phrase(lines[0]): // Generated passwords may begin with #.
		t.secrets = lines
		t.doubt = "is one word and so a secret, but would be a comment beside other lines; put it in quotes"
	case len(t.secrets) > maxKeys || several && slices.ContainsFunc(t.secrets, fragment):
		t.secrets = []string{strings.Join(t.secrets, "\n")}
		t.doubt = "is read as one secret, as its lines are too short or too many for a list, or are PEM; begin any comment with #"
	case slices.ContainsFunc(t.secrets, clutteredLine.MatchString):
		t.doubt = "has a variable's name or a # on its line, which counts as part of it; put the secret on a line of its own"
	case several && slices.ContainsFunc(t.secrets, phrase):
		t.doubt = "has a line with spaces, which counts as a secret; if it is a comment, begin it with #"
	}
	if strings.Contains(strings.Join(t.secrets, ""), "\x00") {
		t.doubt = "has NUL bytes, which count as part of it; if it is UTF-16, save it as UTF-8"
	}

	spell := func(s string) {
		if s = strings.TrimSpace(s); !slices.Contains(t.secrets, s) && !slices.Contains(t.spellings, s) {
			t.spellings = append(t.spellings, s)
		}
	}
	if len(t.secrets) > 0 {
		spell(text)
	}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if secret, ok := secretOn(input.Trim(line)); ok && slices.Contains(t.secrets, secret) {
			spell(line)
		}
	}
	return t
}

// secretOn returns the secret on a trimmed line, unless that is a comment.
func secretOn(line string) (secret string, ok bool) {
	if commentLine.MatchString(line) {
		return "", false
	}
	if match := remarkedLine.FindStringSubmatch(line); match != nil {
		line = match[1]
	}
	return input.Value(line), true
}

// readSecrets returns the keys of all the settings, with that of the first secret first, and any
// doubt about how they were meant.
func readSecrets(cluster, secret string, accepted []string) (keys []key, doubt string, err error) {
	if len(accepted) > maxAcceptSecrets {
		return nil, "", fmt.Errorf("AcceptSecrets has %d entries: keep at most %d", len(accepted), maxAcceptSecrets)
	}
	var secrets, spellings []string
	for i, text := range append([]string{secret}, accepted...) {
		if text == "" {
			continue
		}
		if secret == "" {
			return nil, "", errors.New("AcceptSecrets is set and Secret is not: set Secret too")
		}
		setting := "Secret"
		if i > 0 {
			setting = fmt.Sprintf("AcceptSecrets[%d]", i-1)
		}
		t := parseSecrets(text)
		if len(input.Lines(text)) == 0 || len(t.secrets) == 1 && len(t.secrets[0]) < minSecret {
			return nil, "", fmt.Errorf("%s is too short: use at least %d random characters, as from peerlock keygen", setting, minSecret)
		}
		if t.doubt != "" {
			doubt = cmp.Or(doubt, setting+" "+t.doubt)
		}
		secrets, spellings = append(secrets, t.secrets...), append(spellings, t.spellings...)
	}
	switch {
	case secret != "" && len(secrets) == 0:
		return nil, "", errors.New("the Secret holds only comments: add a line from peerlock keygen, or put a secret that looks like a comment in quotes")
	case len(secrets) > maxKeys:
		return nil, "", fmt.Errorf("the Secret and AcceptSecrets hold %d secrets: keep at most %d", len(secrets), maxKeys)
	case len(secrets)+len(spellings) > maxKeys:
		doubt = cmp.Or(doubt, "secrets are too many to be offered in the first release's spelling too; keep fewer")
		spellings = spellings[:maxKeys-len(secrets)]
	}
	for _, text := range slices.Concat(secrets, spellings) {
		k, err := deriveKey(cluster, text)
		if err != nil {
			return nil, "", fmt.Errorf("deriving keys from a secret: %w", err)
		}
		keys = append(keys, k)
	}
	return keys, doubt, nil
}
