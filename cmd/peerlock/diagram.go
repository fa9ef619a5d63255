package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/peerlock/peerlock/internal/command/diagram"
	"github.com/peerlock/peerlock/internal/format/trace"
)

func diagramVerb() *cobra.Command {
	var (
		out, only  string
		skip, most uint
	)
	verb := &cobra.Command{
		Use:   "diagram [flags] TRACE...",
		Short: "Draw traces as a space-time diagram",
		Long: `Diagram draws the traces of some nodes as SVG: messages, Lamport times, holds and
view changes. Time runs down the page, in order but not to scale. Traces come from
'agent --trace', 'demo --trace-dir' or Config.Trace; - reads standard input.`,
		Example: `  peerlock demo --textbook --trace-dir traces
  peerlock diagram traces/*.jsonl --out demo.svg
  peerlock diagram --only invoice/42 --skip 100 a.jsonl b.jsonl > invoice.svg`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.MinimumNArgs(1),
		RunE: func(verb *cobra.Command, paths []string) error {
			var lines []trace.Line
			for _, path := range paths {
				more, err := readTrace(path, verb.InOrStdin())
				if err != nil {
					return err
				}
				lines = append(lines, more...)
			}
			d := diagram.New(lines, only)
			if only != "" && !d.Mentions(only) {
				return fmt.Errorf("the traces never mention the lock %s", shown(only))
			}
			total := uint(d.Len())
			if skip >= total || most == 0 {
				return fmt.Errorf("there is nothing to draw: the traces have %d events, with --skip %d and --events %d", total, skip, most)
			}
			end := skip + min(most, total-skip)
			if end < total {
				fmt.Fprintf(verb.ErrOrStderr(), "peerlock: drew %d of %d events; --skip, --events and --only choose others\n", end-skip, total)
			}
			svg := d.SVG(int(skip), int(end))
			if out != "" {
				return os.WriteFile(out, svg, 0o666)
			}
			_, err := verb.OutOrStdout().Write(svg)
			return err
		},
	}
	flags := verb.Flags()
	flags.StringVar(&out, "out", "", "write to this `file`, not to standard output")
	flags.StringVar(&only, "only", "", "draw only the lock of this `name`")
	flags.UintVar(&skip, "skip", 0, "leave out the first `N` events")
	flags.UintVar(&most, "events", 500, "draw at most `N` events")
	return verb
}

func readTrace(path string, in io.Reader) ([]trace.Line, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	lines, err := trace.Read(in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return lines, nil
}
