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

// verbatim flags take an argument as it stands, since the things that they name may have quotes in their names.
var verbatim = []string{"cluster", "name", "data-dir", "only", "lock", "prefix", "note"}

// identities are the flags that say which node this is. Their twins are refused if they have quotes, which an env
// file may or may not have meant: to guess wrong would move a node to another cluster, or part it from its data.
var identities = []string{"cluster", "name", "data-dir"}

var booleans = map[string]string{"yes": "true", "y": "true", "on": "true", "no": "false", "n": "false", "off": "false"}

// tidy makes a flag take its value as people type it, and as scripts and env files leave it.
func tidy(f *pflag.Flag) {
	if slices.Contains(verbatim, f.Name) {
		return
	}
	f.Value = tidyValue{f.Value}
	if f.DefValue == "0s" || f.DefValue == "[]" {
		f.DefValue = "" // Help leaves a zero out only for a type that it knows.
	}
}

type tidyValue struct{ pflag.Value }

func (v tidyValue) Set(text string) error {
	text = input.Value(text)
	switch lower := strings.ToLower(text); v.Type() {
	case "bool":
		text = cmp.Or(booleans[lower], lower)
	case "duration":
		text = unitSpace.ReplaceAllString(lower, "$1")
	}
	return v.Value.Set(text)
}

// unitSpace matches the spaces in "1 m 30 s", and none between two digits.
var unitSpace = regexp.MustCompile(` *([a-zµ]+) *`)

// twin returns the name of the environment variable that stands in for a flag.
func twin(f *pflag.Flag) string {
	return "PEERLOCK_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
}

// twinless are the flags whose twins run tells its command. Those must not pick a hold to evict.
var twinless = []string{lockVariable, fenceVariable}

// readTwins fills the flags that were not given from the environment.
func readTwins(verb *cobra.Command) (err error) {
	verb.Flags().VisitAll(func(f *pflag.Flag) {
		if given := f.Value.String(); strings.HasSuffix(given, "\r") && f.Name == "data-dir" {
			fmt.Fprintf(verb.ErrOrStderr(), "peerlock: --data-dir is %q: its hidden characters count as part of it\n", given)
		}
		if _, builtIn := f.Annotations[cobra.FlagSetByCobraAnnotation]; builtIn || f.Changed || err != nil || slices.Contains(twinless, twin(f)) {
			return
		}
		var value string
		if value, err = twinValue(f, os.Getenv(twin(f))); err == nil && value != "" {
			err = verb.Flags().Set(f.Name, value)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", twin(f), err)
		}
	})
	return err
}

// twinValue returns what the text of a flag's twin stands for, or "" if it sets nothing.
func twinValue(f *pflag.Flag, text string) (string, error) {
	value := input.Value(text)
	freeText := f.Name == "note" || f.Value.Type() == "stringArray" // The items of a list may each have quotes.
	switch {
	case value == "" || freeText:
	case slices.Contains(identities, f.Name) && value != strings.TrimSpace(text):
		return "", fmt.Errorf("%q still has quotes or hidden characters; remove them, or give --%s if they are part of it", text, f.Name)
	case strings.Trim(value, `"'`) != value:
		return "", fmt.Errorf("%q has a quote that does not enclose all of it; remove the quotes and any comment, or give --%s", text, f.Name)
	}
	return value, nil
}
