package main

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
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

// normalize makes a flag accept a value with the quotes, spaces and spellings that people, scripts and env files leave
// in it.
func normalize(f *pflag.Flag) {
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

// envName returns the name of the environment variable that sets a flag.
func envName(f *pflag.Flag) string {
	return "PEERLOCK_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
}

// notFromEnvironment lists the variables that run sets for its command. They set no flag, because an evict within that
// command would otherwise end the command's own hold.
var notFromEnvironment = []string{lockVariable, fenceVariable}

// readEnvironment sets each flag that was not given from its environment variable.
func readEnvironment(verb *cobra.Command) (err error) {
	verb.Flags().VisitAll(func(f *pflag.Flag) {
		if given := f.Value.String(); strings.HasSuffix(given, "\r") && f.Name == "data-dir" {
			fmt.Fprintf(verb.ErrOrStderr(), "peerlock: --data-dir is %q: its hidden characters count as part of it\n", given)
		}
		if _, builtIn := f.Annotations[cobra.FlagSetByCobraAnnotation]; builtIn || f.Changed || err != nil || slices.Contains(notFromEnvironment, envName(f)) {
			return
		}
		var value string
		if value, err = envValue(f, os.Getenv(envName(f))); err == nil && value != "" {
			err = verb.Flags().Set(f.Name, value)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", envName(f), err)
		}
	})
	return err
}

// envValue returns the value that the text of an environment variable gives to a flag, or "" if it sets nothing.
func envValue(f *pflag.Flag, text string) (string, error) {
	value := input.Value(text)
	freeText := f.Name == "note" || f.Value.Type() == "stringArray" // The items of a list may each have quotes.
	switch {
	case value == "" || freeText:
	case slices.Contains(identityFlags, f.Name) && value != strings.TrimSpace(text):
		return "", fmt.Errorf("%q still has quotes or hidden characters; remove them, or give --%s if they are part of it", text, f.Name)
	case strings.Trim(value, `"'`) != value:
		return "", fmt.Errorf("%q has a quote that does not enclose all of it; remove the quotes and any comment, or give --%s", text, f.Name)
	}
	return value, nil
}
