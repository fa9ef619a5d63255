package transport

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/peerlock/peerlock/internal/format/input"
)

// maxKeys is the most that a hello may name.
const maxKeys = 1 + maxAcceptSecrets

// A file of secrets is text. Each line is blank, a comment, or one secret, which may be in quotes and may have
// a remark after it. docs/operations.md states the format, with the two kinds of text that are one secret as a whole.
var (
	commentLine  = regexp.MustCompile(`^(#|(//|/\*|;).*[\s\pZ]|--[\s\pZ]|[-=*/;]+$)`)
	remarkedLine = regexp.MustCompile(fmt.Sprintf(`^([^\s"']{%d,}|".*"|'.*')\s+#\s`, minSecret))
	loneWord     = regexp.MustCompile(`^#+[^#\s]\S*$`)

	// An ambiguous line is refused, because a part of it may or may not belong to the secret.
	ambiguousLine = regexp.MustCompile(fmt.Sprintf(`^\S{%d,}\s+#|^["']#|^(export\s+)?PEERLOCK_SECRET=`, minSecret))
)

// A secretLine is a line that is neither blank nor a comment.
type secretLine struct {
	number int
	secret string
	quoted bool
}

// secretLines returns the lines of a file that hold secrets.
func secretLines(text string) (found []secretLine) {
	text = input.Decode(text)
	trimmed := input.Trim(text)
	if loneWord.MatchString(trimmed) { // A generated password may begin with #.
		return []secretLine{{number: 1, secret: trimmed}}
	}
	if inner := input.Value(text); inner != trimmed && strings.ContainsAny(trimmed, "\r\n") {
		text = inner // An env file has left its quotes round all the lines.
	}
	for i, line := range input.SplitLines(text) {
		if line == "" || commentLine.MatchString(line) {
			continue
		}
		if match := remarkedLine.FindStringSubmatch(line); match != nil {
			line = match[1]
		}
		secret := input.Value(line)
		found = append(found, secretLine{number: i + 1, secret: secret, quoted: secret != line})
	}
	return found
}

// isWrappedKey reports whether the lines are one long secret, as openssl and base64 write it.
func isWrappedKey(lines []secretLine) bool {
	if len(lines) < 2 {
		return false
	}
	if slices.ContainsFunc(lines, func(l secretLine) bool { return strings.HasPrefix(l.secret, "-----BEGIN ") }) {
		return true
	}
	if short := slices.IndexFunc(lines, func(l secretLine) bool { return len(l.secret) < minSecret }); short >= 0 {
		return short == len(lines)-1
	}
	return len(lines) > maxKeys
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\t' }

// parseSecrets returns the secrets in one setting, and a warning if its author may have meant others.
// The warning and the error follow the setting's name, and quote nothing of the text.
func parseSecrets(text string) (secrets []string, warning string, err error) {
	lines := secretLines(text)
	wrapped := isWrappedKey(lines)
	for _, l := range lines {
		switch {
		case strings.ContainsFunc(l.secret, isControl):
			return nil, "", fmt.Errorf("has a control character on line %d: remove it or, if the file is UTF-16, save it as UTF-8", l.number)
		case strings.ContainsRune(l.secret, utf8.RuneError): // That matches any invalid byte too.
			return nil, "", fmt.Errorf("is not UTF-8 text on line %d: save it as UTF-8, or make a secret with peerlock keygen", l.number)
		case len(l.secret) < minSecret && !wrapped:
			return nil, "", fmt.Errorf("is too short on line %d: use at least %d random characters, as from peerlock keygen, "+
				"and begin any comment with #", l.number, minSecret)
		case l.quoted:
		case ambiguousLine.MatchString(l.secret):
			return nil, "", fmt.Errorf("has a variable's name or a # on line %d: leave only the secret there, "+
				"or put the line in quotes if all of it is the secret", l.number)
		case strings.HasPrefix(l.secret, "#"):
			warning = "is one word and so a secret, but would be a comment beside other lines; put it in quotes"
		case len(lines) > 1 && strings.ContainsFunc(l.secret, unicode.IsSpace):
			warning = fmt.Sprintf("has spaces on line %d, which counts as a secret; if it is a comment, begin it with #", l.number)
		}
		secrets = append(secrets, l.secret)
	}
	if wrapped {
		return []string{strings.Join(secrets, "\n")}, "is read as one wrapped key, not as a list of secrets", nil
	}
	return secrets, warning, nil
}

// readSecrets returns the keys of all the settings, with that of the first secret first, and the first warning.
func readSecrets(cluster, secret string, accepted []string) (keys []key, warning string, err error) {
	if len(accepted) > maxAcceptSecrets {
		return nil, "", fmt.Errorf("AcceptSecrets has %d entries: keep at most %d", len(accepted), maxAcceptSecrets)
	}
	var all []string
	for i, text := range append([]string{secret}, accepted...) {
		setting := "Secret"
		if i > 0 {
			setting = fmt.Sprintf("AcceptSecrets[%d]", i-1)
		}
		switch {
		case text == "":
			continue
		case secret == "":
			return nil, "", errors.New("AcceptSecrets is set and Secret is not: set Secret too")
		case len(input.Lines(text)) == 0:
			return nil, "", fmt.Errorf("%s is too short: use at least %d random characters, as from peerlock keygen", setting, minSecret)
		}
		secrets, why, err := parseSecrets(text)
		if err != nil {
			return nil, "", fmt.Errorf("%s %w", setting, err)
		}
		if why != "" {
			warning = cmp.Or(warning, setting+" "+why)
		}
		all = append(all, secrets...)
	}
	switch {
	case secret != "" && len(all) == 0:
		return nil, "", errors.New("the Secret holds only comments: add a line from peerlock keygen, or put a secret that looks like a comment in quotes")
	case len(all) > maxKeys:
		return nil, "", fmt.Errorf("the Secret and AcceptSecrets hold %d secrets: keep at most %d", len(all), maxKeys)
	}
	for _, text := range all {
		k, err := deriveKey(cluster, text)
		if err != nil {
			return nil, "", fmt.Errorf("deriving keys from a secret: %w", err)
		}
		keys = append(keys, k)
	}
	return keys, warning, nil
}
