package diagram

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	"github.com/peerlock/peerlock/internal/format/escape"
	"github.com/peerlock/peerlock/internal/format/trace"
)

// These are the dimensions of a diagram, in pixels.
const (
	laneWidth = 250
	rowHeight = 20
	margin    = 130
	top       = 48
)

const svgStyle = `
text { font: 11px sans-serif; fill: #24292f; stroke: #fff; stroke-width: 3px; stroke-linejoin: round; paint-order: stroke }
.node { font-size: 15px; font-weight: bold; text-anchor: middle }
.time { font-size: 10px; fill: #57606a }
.left { text-anchor: end }
.note { fill: #57606a }
.middle { text-anchor: middle }
.strong { font-weight: bold }
.lane { stroke: #afb8c1; stroke-width: 1.5 }
.rule { stroke: #8250df; stroke-dasharray: 2 3 }
.exclusive { fill: #ffd866; stroke: #9a6700 }
.shared { fill: #b6e3ff; stroke: #0969da }
.open { stroke-dasharray: 3 2 }
`

const (
	blue   = "#0969da" // Blue is for requests.
	green  = "#1a7f37" // Green is for replies and tokens.
	red    = "#cf222e" // Red is for refusals and losses.
	grey   = "#6e7781"
	purple = "#8250df" // Purple is for views.
	brown  = "#7d4e00" // Brown is for holds.
)

var messageColours = map[string]string{
	"request": blue, "want": blue, "rewant": blue, "fetch": blue, "refer": blue, "probe": blue, "recall": blue,
	"reply": green, "pass": green, "jump": green, "unsign": green,
	"busy": red, "out": red,
}

// A canvas draws in two layers, so that no line crosses a word.
type canvas struct {
	layout
	shapes, words bytes.Buffer
	named         bool // named is true if there are several locks, so that each message must name its lock.
	width         int
	labels        []labelBox
}

// A labelBox is the centre of a label, and half its width.
type labelBox struct{ x, y, half float64 }

func draw(l layout) []byte {
	c := &canvas{layout: l, width: 2*margin + (len(l.lanes)-1)*laneWidth}
	c.width = max(c.width, 2*margin+2*laneWidth)
	bottom := y(l.rows + 1)
	first := ""
	for _, e := range l.events {
		if first == "" {
			first = e.lock()
		}
		c.named = c.named || e.Name != "" && e.lock() != first
	}

	for _, node := range l.lanes {
		c.lane(node, bottom)
	}
	for _, s := range l.holds {
		kind := "exclusive"
		if s.grant.Mode == "shared" {
			kind = "shared"
		}
		if s.open {
			kind += " open"
		}
		fmt.Fprintf(&c.shapes, `<rect class="%s" x="%d" y="%d" width="12" height="%d" rx="2"/>`+"\n", kind, c.x(s.grant.Node)-6, y(s.from), y(s.to)-y(s.from))
	}
	ruled := map[viewID]bool{}
	for _, e := range l.events {
		if e.Event == trace.View && !ruled[e.view()] {
			ruled[e.view()] = true
			c.rule(e)
		}
		c.event(e)
	}
	for _, d := range l.drops {
		c.cross(c.x(d.node), y(d.row), red)
		c.text(c.x(d.node)+12, y(d.row)+14, "strong", red, "dropped")
	}
	c.text(c.width/2, bottom+22, "note middle", "", "Time runs down, not to scale. Numbers are Lamport times, which restart in each view. Bars are holds.")

	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>A space-time diagram of a peerlock cluster</title>
<style>%[3]s</style>
<rect width="100%%" height="100%%" fill="#fff"/>
%[4]s%[5]s</svg>
`, c.width, bottom+36, svgStyle, &c.shapes, &c.words)
	return svg.Bytes()
}

func (c *canvas) x(node string) int {
	return (c.width-(len(c.lanes)-1)*laneWidth)/2 + slices.Index(c.lanes, node)*laneWidth
}

func y(row int) int { return top + row*rowHeight }

// lane draws a node's line, which stops at a drop if nothing happens there afterwards.
func (c *canvas) lane(node string, bottom int) {
	for _, d := range c.drops {
		if d.node == node && !slices.ContainsFunc(c.events, func(e *event) bool { return e.Node == node && e.row > d.row }) {
			bottom = min(bottom, y(d.row))
		}
	}
	c.text(c.x(node), top-18, "node", "", clip(escape.Name(node), 24))
	fmt.Fprintf(&c.shapes, `<path class="lane" d="M%d %dV%d"/>`+"\n", c.x(node), top-8, bottom)
}

// rule draws a line across the page, above the first node to install a view.
func (c *canvas) rule(e *event) {
	fmt.Fprintf(&c.shapes, `<path class="rule" d="M10 %dH%d"/>`+"\n", y(e.row-1), c.width-10)
	c.text(10, y(e.row-1)-5, "strong", purple, clip(fmt.Sprintf("view %d: %s", e.Epoch, escape.Names(e.Members)), c.width/8))
}

func (c *canvas) event(e *event) {
	x, y := c.x(e.Node), y(e.row)
	beside := func(class, colour, text string) { c.text(x+12, y+4, class, colour, text) }
	colour := brown
	switch e.Event {
	case trace.View:
		colour = purple
	case trace.Send, trace.Receive:
		colour = c.message(e)
	case trace.Grant:
		verb := "holds "
		if e.Mode == "shared" {
			verb = "reads "
		}
		beside("strong", brown, verb+clip(e.lock(), 14))
	case trace.Unlock:
		beside("", brown, "unlocks"+c.suffix(e))
	case trace.Lose:
		colour = red
		beside("strong", red, "loses"+c.suffix(e))
	case Note:
		colour = grey
		beside("note", "", clip(e.Message, 24))
	case trace.Gap:
		c.text(x, y+4, "note middle", "", fmt.Sprintf("%d events were not traced", e.Skipped))
		return
	default:
		return
	}
	hint := fmt.Sprintf("%s %s %s", e.Time.UTC().Format("15:04:05.000000"), e.Event, e.Message)
	if e.Name != "" {
		hint += " " + e.lock()
	}
	if e.Fence != 0 {
		hint += fmt.Sprint(", fence ", e.Fence)
	}
	fmt.Fprintf(&c.words, `<circle cx="%d" cy="%d" r="3" fill="%s"><title>%s</title></circle>`+"\n", x, y, colour, xmlText(hint))
	if e.Peer != "" && c.x(e.Peer) < x { // Keep clear of the arrow.
		c.text(x+10, y+4, "time", "", fmt.Sprint(e.Lamport))
	} else {
		c.text(x-10, y+4, "time left", "", fmt.Sprint(e.Lamport))
	}
}

// message draws an arrow from the sender to the receiver. If one end is missing, it draws a short dashed arrow.
func (c *canvas) message(e *event) (colour string) {
	colour, known := messageColours[e.Message]
	if !known {
		colour = grey
	}
	whole := e.other != nil && e.other.row > 0
	if whole && e.Event == trace.Receive {
		return colour
	}
	x1, y1 := float64(c.x(e.Node)), float64(y(e.row))
	side := math.Copysign(1, float64(c.x(e.Peer))-x1)
	x2, y2, dashes := x1+side*laneWidth/2, y1+rowHeight/4, ` stroke-dasharray="4 3"`
	switch {
	case whole:
		x2, y2, dashes = float64(c.x(e.Peer)), float64(y(e.other.row)), ""
	case e.Event == trace.Receive:
		x1, y1, x2, y2, side = x2, y1-rowHeight/4, x1, y1, -side
	}
	angle := math.Atan2(y2-y1, x2-x1) * 180 / math.Pi
	fmt.Fprintf(&c.shapes, `<path d="M%.0f %.0fL%.0f %.0f" stroke="%s"%s/>`, x1, y1, x2, y2, colour, dashes)
	fmt.Fprintf(&c.shapes, `<path d="M-3 0l-8 -3.5v7z" fill="%s" transform="translate(%.0f %.0f) rotate(%.1f)"/>`+"\n", colour, x2, y2, angle)

	// The label lies along the arrow, near its sender, and is never upside down.
	label := clip(e.Message, 10) + c.suffix(e)
	slope := (y2 - y1) / max(math.Abs(x2-x1), 1)
	x, y := c.place(label, x1, y1, side, slope)
	fmt.Fprintf(&c.words, `<text class="middle" y="-3" style="fill:%s" transform="translate(%.0f %.0f) rotate(%.1f)">%s</text>`+"\n",
		colour, x, y, side*math.Atan(slope)*180/math.Pi, xmlText(label))
	return colour
}

// place returns the first position along an arrow where its label overlaps no recent label. If there is none, it
// returns the last position.
func (c *canvas) place(label string, x1, y1, side, slope float64) (x, y float64) {
	const recent, letter = 64, 6
	half := float64(len([]rune(label))) * letter / 2
	for along := half + 24; ; along += 16 {
		x, y = x1+side*along, y1+slope*along
		covers := func(s labelBox) bool { return math.Abs(s.x-x) < s.half+half+4 && math.Abs(s.y-y) < 16 }
		if along+half > laneWidth-40 || !slices.ContainsFunc(c.labels[max(len(c.labels)-recent, 0):], covers) {
			c.labels = append(c.labels, labelBox{x, y, half})
			return x, y
		}
	}
}

func (c *canvas) cross(x, y int, colour string) {
	fmt.Fprintf(&c.words, `<path d="M%d %dl12 12m0 -12l-12 12" stroke="%s" stroke-width="2.5"/>`+"\n", x-6, y-6, colour)
}

func (c *canvas) text(x, y int, class, colour, text string) {
	style := ""
	if colour != "" {
		style = ` style="fill:` + colour + `"`
	}
	fmt.Fprintf(&c.words, `<text class="%s" x="%d" y="%d"%s>%s</text>`+"\n", class, x, y, style, xmlText(text))
}

// suffix returns the name of an event's lock, or "" if the diagram has only one lock.
func (c *canvas) suffix(e *event) string {
	if !c.named || e.Name == "" {
		return ""
	}
	return " " + clip(e.lock(), 12)
}

func (e *event) lock() string {
	if e.Name == "" {
		return ""
	}
	return strings.TrimSpace(escape.Name(e.Name) + " " + e.Part)
}

func xmlText(text string) string { return html.EscapeString(escape.Text(text)) }

// clip shortens text to at most n characters. It keeps both ends, since names often share a prefix.
func clip(text string, n int) string {
	if runes := []rune(text); len(runes) > n {
		return string(runes[:n/2]) + "…" + string(runes[len(runes)-(n-1)/2:])
	}
	return text
}
