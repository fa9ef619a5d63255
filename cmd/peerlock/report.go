package main

import (
	"bytes"
	"encoding/json"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/peerlock/peerlock/internal/format/escape"
)

func jsonFlag(verb *cobra.Command) *bool {
	return verb.Flags().Bool("json", false, "report in JSON")
}

// report writes a verb's result, as JSON or as text.
func report[T any](verb *cobra.Command, asJSON bool, result T, words func(io.Writer)) error {
	if asJSON {
		encoder := json.NewEncoder(escape.Writer{To: verb.OutOrStdout()})
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	var out bytes.Buffer
	words(&out)
	_, err := out.WriteTo(verb.OutOrStdout())
	return err
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func texts(names [][]byte) []string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = string(name)
	}
	return all
}
