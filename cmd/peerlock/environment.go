package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/peerlock/peerlock/internal/settings"
)

// notFromEnvironment lists the variables that run sets for its command. They set no flag, because an evict within that
// command would otherwise end the command's own hold.
var notFromEnvironment = []string{lockVariable, fenceVariable}

// readEnvironment sets each flag that was not given from its environment variable.
func readEnvironment(verb *cobra.Command) error {
	if given, _ := verb.Flags().GetString("data-dir"); strings.HasSuffix(given, "\r") {
		fmt.Fprintf(verb.ErrOrStderr(), "peerlock: --data-dir is %q: its hidden characters count as part of it\n", given)
	}
	return settings.ReadEnvironment(verb.Flags(), func(f *pflag.Flag) bool {
		_, builtIn := f.Annotations[cobra.FlagSetByCobraAnnotation]
		return !builtIn && !slices.Contains(notFromEnvironment, settings.Variable(f.Name))
	})
}
