//go:build unix

package main

import (
	"bytes"
	"fmt"
	"html"
	"slices"
)

// The chart's measures, in pixels.
const (
	chartMargin = 20
	chartHeader = 44
	panelWidth  = 420
	labelWidth  = 112
	barLength   = 210
	rowHeight   = 21
)

// drawChart draws a panel of bars for each workload, each on a linear scale of its own. A system
// that ran with two settings is shown at the better one.
func drawChart(all standings, workloads []workload, field []contender) []byte {
	panelHeight := (len(field) + 2) * rowHeight
	width, height := 2*(panelWidth+chartMargin), chartHeader+(len(workloads)+1)/2*panelHeight

	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#1f2328">
<title>Lock throughput of peerlock and its rivals</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="26" fill="#59636e">Longer is better; peerlock is blue. Bars are medians and whiskers the range. Each panel has its own scale.</text>
`, width, height, chartMargin)
	for i, w := range workloads {
		fmt.Fprintf(&svg, "<g transform=\"translate(%d %d)\">\n", chartMargin+i%2*panelWidth, chartHeader+i/2*panelHeight)
		drawPanel(&svg, all.of(w), w, field)
		svg.WriteString("</g>\n")
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func drawPanel(svg *bytes.Buffer, entries standings, w workload, field []contender) {
	unit := "grants"
	if w.countsHandoffs() {
		unit = "hand-offs"
	}
	fmt.Fprintf(svg, `<text y="14" font-size="14" font-weight="bold">%s<tspan dx="8" font-size="12" font-weight="normal" fill="#59636e">%s per second</tspan></text>`+"\n",
		html.EscapeString(w.Name), unit)
	longest := 1.0
	for _, e := range entries {
		longest = max(longest, slices.Max(e.rate))
	}
	x := func(rate float64) float64 { return labelWidth + barLength*rate/longest }
	for i, sys := range field {
		rate, y, fill := entries.by(sys).best().rate, (i+1)*rowHeight+4, "#4c8fe0"
		if sys.isRival() {
			fill = "#a8b1ba"
		}
		fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-8, y+12, html.EscapeString(sys.title))
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%.1f" height="15" fill="%s"/>`, labelWidth, y, max(1, x(rate.median())-labelWidth), fill)
		fmt.Fprintf(svg, `<path d="M%.1f %d.5H%.1f" stroke="#1f2328"/>`, x(slices.Min(rate)), y+7, x(slices.Max(rate)))
		fmt.Fprintf(svg, `<text x="%.1f" y="%d">%s</text>`+"\n", x(slices.Max(rate))+6, y+12, number(rate.median()))
	}
}
