package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/peerlock/peerlock/internal/format/input"
)

// verbatimFlags take their arguments unchanged, since the things that they name may have quotes in their names.
var verbatimFlags = []string{"cluster", "name", "data-dir", "only", "lock", "prefix", "note"}

// identityFlags say which node this is. Their environment variables are refused if they have quotes, because the quotes
// may or may not be meant as part of the value. A wrong guess would move a node to another cluster, or separate it from
// its data.
var identityFlags = []string{"cluster", "name", "data-dir"}

var booleans = map[string]string{"yes": "true", "y": "true", "on": "true", "no": "false", "n": "false", "off": "false"}

// Normalize makes a flag accept a value with the quotes, spaces and spellings that people, scripts and env files leave
// in it.
func Normalize(f *pflag.Flag) {
	if slices.Contains(verbatimFlags, f.Name) {
		return
	}
	f.Value = normalizedValue{f.Value}
	if f.DefValue == "0s" || f.DefValue == "[]" {
		f.DefValue = "" // The help omits a zero default only for a type that pflag knows.
	}
}

type normalizedValue struct{ pflag.Value }

func (v normalizedValue) Set(text string) error {
	text = input.Value(text)
	switch lower := strings.ToLower(text); v.Type() {
	case "bool":
		text = cmp.Or(booleans[lower], lower)
	case "duration":
		text = unitSpace.ReplaceAllString(lower, "$1")
	}
	return v.Value.Set(text)
}

// unitSpace matches a unit with the spaces around it, as in "1 m 30 s". It matches no space between two digits.
var unitSpace = regexp.MustCompile(` *([a-zµ]+) *`)

// ReadEnvironment sets each flag that was not given, and for which applies is true, from its environment variable.
func ReadEnvironment(flags *pflag.FlagSet, applies func(*pflag.Flag) bool) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Changed || err != nil || !applies(f) {
			return
		}
		if err = setFromText(flags, f, os.Getenv(Variable(f.Name))); err != nil {
			err = fmt.Errorf("%s: %w", Variable(f.Name), err)
		}
	})
	return err
}

// expected says what a value of each type looks like, where pflag's own error does not.
var expected = map[string]string{"bool": "true or false", "int": "a whole number", "duration": "a duration with a unit, such as 2s"}

func setFromText(flags *pflag.FlagSet, f *pflag.Flag, text string) error {
	value, err := envValue(f, text)
	if err != nil || value == "" {
		return err
	}
	if err = flags.Set(f.Name, value); err == nil {
		return nil
	}
	if kind, ok := expected[f.Value.Type()]; ok {
		return fmt.Errorf("invalid value %q: give %s", value, kind)
	}
	return errors.Unwrap(err) // The rest names the flag, which was not given.
}

// envValue returns the value that the text of an environment variable gives to a flag, or "" if it sets nothing.
func envValue(f *pflag.Flag, text string) (string, error) {
	value := input.Value(text)
	freeText := f.Name == "note" || f.Value.Type() == "stringArray" // The items of a list may each have quotes.
	switch {
	case value == "" || freeText:
	case slices.Contains(identityFlags, f.Name) && value != strings.TrimSpace(text):
		return "", fmt.Errorf("%q still has quotes or hidden characters; remove them", text)
	case strings.Trim(value, `"'`) != value:
		return "", fmt.Errorf("%q has a quote that does not enclose all of it; remove the quotes and any comment", text)
	}
	return value, nil
}
