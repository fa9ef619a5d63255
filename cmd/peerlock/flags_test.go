package main

import (
	"bytes"
	"slices"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/format/input"
	"github.com/peerlock/peerlock/internal/settings"
	"github.com/peerlock/peerlock/mutex"

	"github.com/stretchr/testify/assert"
)

// readFromEnvironment returns the value that a flag of a verb has once its environment variable has been read.
func readFromEnvironment(t *testing.T, verbName, flag, text string) (string, error) {
	verb, _, err := newRoot().Find([]string{verbName})
	require.NoError(t, err)
	f := verb.Flags().Lookup(flag)
	t.Setenv(settings.Variable(f.Name), text)
	defer t.Setenv(settings.Variable(f.Name), "")
	err = readEnvironment(verb)
	return f.Value.String(), err
}

func TestEveryQuotedVariableWorksLikeACleanOneOrIsRefused(t *testing.T) {
	samples := map[string]string{"bool": "true", "duration": "7s", "name": "token-ring", "string": "/some/text", "stringArray": "a:1"}
	for _, verb := range newRoot().Commands() {
		verb.Flags().VisitAll(func(f *pflag.Flag) {
			if slices.Contains(notFromEnvironment, settings.Variable(f.Name)) {
				return
			}
			sample, known := samples[f.Value.Type()]
			if !known {
				sample = "7"
			}
			clean, err := readFromEnvironment(t, verb.Name(), f.Name, sample)
			require.NoError(t, err)
			for _, text := range []string{`"` + sample + `"`, "'" + sample + "'\r", `"` + sample, `"` + sample + `" # why`} {
				got, err := readFromEnvironment(t, verb.Name(), f.Name, text)
				switch {
				case err != nil:
					require.ErrorContains(t, err, settings.Variable(f.Name))
					require.ErrorContains(t, err, "quote")
					require.True(t, slices.Contains([]string{"cluster", "name", "data-dir"}, f.Name) || input.Value(text) != sample, "%s=%s is refused", settings.Variable(f.Name), text)
				case f.Value.Type() == "stringArray":
					require.Equal(t, []string{sample}, input.List(text))
				case f.Name != "note" || input.Value(text) == sample:
					require.Equal(t, clean, got, "%s=%s", settings.Variable(f.Name), text)
				}
			}
			unset, err := readFromEnvironment(t, verb.Name(), f.Name, `""`)
			require.NoError(t, err)
			require.Equal(t, f.Value.String(), unset, settings.Variable(f.Name))
		})
	}
}

// Package env refuses any other variable, and a program may share its environment with the command.
func TestEveryFlagsVariableIsKnown(t *testing.T) {
	for _, verb := range newRoot().Commands() {
		verb.Flags().VisitAll(func(f *pflag.Flag) {
			assert.True(t, settings.Known(settings.Variable(f.Name)), "add %q to commandSettings", f.Name)
		})
	}
}

func TestStatusPrintsWarningsAsText(t *testing.T) {
	var out bytes.Buffer
	printStatus(&out, mutex.Status{Name: "a", Addr: "a:1", Ready: true, Warnings: []string{"too many seeds", "a \x1b[2J name"}})
	require.Contains(t, out.String(), "can grant.\nWarning: too many seeds\nWarning: a ")
	require.NotContains(t, out.String(), "\x1b")
}
