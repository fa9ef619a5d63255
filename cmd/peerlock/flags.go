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

// verbatim flags name things that may exist already, quotes and all. To drop the quotes would move
// a node to another cluster, or part it from its vote.
var verbatim = []string{"cluster", "name", "data-dir", "only", "lock", "prefix", "note"}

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
		value := strings.TrimSpace(os.Getenv(twin(f)))
		if _, builtIn := f.Annotations[cobra.FlagSetByCobraAnnotation]; builtIn || f.Changed || err != nil || slices.Contains(twinless, twin(f)) {
			return
		}
		if !slices.Contains(verbatim, f.Name) {
			value = input.Value(value)
		} else if input.Value(value) != value {
			fmt.Fprintf(verb.ErrOrStderr(), "peerlock: %s is %q: its quotes or hidden characters count as part of it\n", twin(f), value)
		}
		if value == "" {
			return
		}
		if err = verb.Flags().Set(f.Name, value); err != nil {
			err = fmt.Errorf("%s: %w", twin(f), err)
		}
	})
	return err
}
