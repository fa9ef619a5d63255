//go:build unix

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A series is one figure from each round.
type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// spread gives the median, then the least and the greatest.
func (s series) spread(format func(float64) string) string {
	if len(s) == 1 {
		return format(s[0])
	}
	return fmt.Sprintf("%s (%s to %s)", format(s.median()), format(slices.Min(s)), format(slices.Max(s)))
}

// percentile reads sorted waits, in seconds.
func percentile(waits []time.Duration, p int) float64 {
	if len(waits) == 0 {
		return math.NaN()
	}
	return waits[(len(waits)*p+99)/100-1].Seconds()
}

// number writes x to three significant digits, with commas.
func number(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	if rounded >= 1000 {
		for i := len(text) - 3; i > 0; i -= 3 {
			text = text[:i] + "," + text[i:]
		}
	}
	return text
}

func seconds(s float64) string {
	switch {
	case s >= 1:
		return number(s) + " s"
	case s >= 1e-3:
		return number(s*1e3) + " ms"
	case s >= 1e-6:
		return number(s*1e6) + " µs"
	}
	return number(s*1e9) + " ns"
}

func percent(share float64) string { return number(share*100) + "%" }

func mebibytes(bytes uint64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

// A table is rows of cells. The first is the heading.
type table [][]string

func (t *table) row(cells ...string) { *t = append(*t, cells) }

// put adds a cell to the row that starts with label, which it makes if need be.
func (t *table) put(label, cell string) {
	i := slices.IndexFunc(*t, func(row []string) bool { return row[0] == label })
	if i < 0 {
		t.row(label, cell)
		return
	}
	(*t)[i] = append((*t)[i], cell)
}

// print writes the table as Markdown that also lines up in a terminal.
func (t table) print(out io.Writer, title string) {
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	rule := make([]string, len(widths))
	for i, width := range widths {
		rule[i] = strings.Repeat("-", width)
	}
	fmt.Fprintf(out, "\n%s\n\n", title)
	for _, row := range slices.Insert(slices.Clone(t), 1, rule) {
		for i, cell := range row {
			fmt.Fprintf(out, "| %-*s ", widths[i], cell)
		}
		fmt.Fprintln(out, "|")
	}
}
