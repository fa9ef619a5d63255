package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"
	"unicode/utf16"

	"github.com/spf13/cobra"
)

func jsonFlag(verb *cobra.Command) *bool {
	return verb.Flags().Bool("json", false, "report in JSON")
}

// report writes a verb's result, as JSON or as text.
func report[T any](verb *cobra.Command, asJSON bool, result T, words func(io.Writer)) error {
	if asJSON {
		encoder := json.NewEncoder(escapingWriter{verb.OutOrStdout()})
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	var out bytes.Buffer
	words(&out)
	_, err := out.WriteTo(verb.OutOrStdout())
	return err
}

// An escapingWriter escapes the control characters that JSON allows but that a terminal may act on. Each write must
// consist of whole characters.
type escapingWriter struct{ io.Writer }

func (w escapingWriter) Write(text []byte) (int, error) {
	var out bytes.Buffer
	for _, r := range string(text) {
		if r == '\n' || r == '\t' || strconv.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	if _, err := out.WriteTo(w.Writer); err != nil {
		return 0, err
	}
	return len(text), nil
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func texts(names [][]byte) []string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = string(name)
	}
	return all
}
