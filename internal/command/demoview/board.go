// Package demoview prints the events of "peerlock demo" on a terminal.
package demoview

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

// A Board has a column for each node and a line for each event.
type Board struct {
	out    io.Writer
	colour bool
	names  []string
	ring   bool
	start  time.Time

	dead     string        // dead is the name of the node that was killed.
	killed   time.Time     // killed is when that node was killed.
	takeOver time.Duration // takeOver is the time from the kill to the next grant.
	holds    int
}

// These colours are parameters of an ANSI escape code.
const (
	ansiBold   = "1"
	ansiFaint  = "2"
	ansiRed    = "1;31"
	ansiGreen  = "1;32"
	ansiPurple = "35"
)

// New returns a Board, and prints its heading.
func New(out io.Writer, names []string, lock string, algorithm mutex.Algorithm) *Board {
	b := &Board{out: out, names: names, ring: algorithm == mutex.TokenRing, start: time.Now()}
	if file, ok := out.(*os.File); ok && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "" && os.Getenv("TERM") != "dumb" {
		info, err := file.Stat()
		b.colour = err == nil && info.Mode()&os.ModeCharDevice != 0
	}
	fmt.Fprintf(out, "%d processes take turns at the lock %q, by %s.\n", len(names), lock, algorithm)
	fmt.Fprintf(out, "█ holds   · waits\n\n  time  %s\n", b.paint(ansiBold, strings.Join(names, "   ")))
	return b
}

// View shows a change of members.
func (b *Board) View(epoch uint64, members []string) {
	description := fmt.Sprintf("view %d: %s all ask one another", epoch, strings.Join(members, ", "))
	if b.ring {
		verb := "is"
		if b.dead != "" {
			verb = "closes:"
		}
		description = fmt.Sprintf("view %d: the ring %s %s→%s", epoch, verb, strings.Join(members, "→"), members[0])
	}
	b.line(b.paint(ansiPurple, strings.Repeat("─", 4*len(b.names)-3)), b.paint(ansiPurple, description))
}

// Hold shows a grant.
func (b *Board) Hold(name string, fence int64) {
	if b.holds++; b.dead != "" && b.takeOver == 0 {
		b.takeOver = time.Since(b.killed)
	}
	b.line(b.columns(name, b.paint(ansiGreen, "█")), fmt.Sprintf("%s holds, with fence %d", name, fence))
}

// Kill shows the end of a node's process.
func (b *Board) Kill(name string) {
	b.line(b.columns(name, b.paint(ansiRed, "✕")), b.paint(ansiRed, name+" is killed; its lease must run out"))
	b.dead, b.killed = name, time.Now()
}

// Finish prints a summary.
func (b *Board) Finish() {
	fmt.Fprintf(b.out, "\n%d holds, each with a higher fence than the last. The lock moved on %s after the kill.\n",
		b.holds, b.takeOver.Round(100*time.Millisecond))
}

// columns returns the node columns of a line, with mark in the column of the marked node.
func (b *Board) columns(marked, mark string) string {
	cells := make([]string, len(b.names))
	for i, name := range b.names {
		switch name {
		case marked:
			cells[i] = mark
		case b.dead:
			cells[i] = " "
		default:
			cells[i] = b.paint(ansiFaint, "·")
		}
	}
	return strings.Join(cells, "   ")
}

func (b *Board) line(columns, description string) {
	fmt.Fprintf(b.out, "%5.1fs  %s   %s\n", time.Since(b.start).Seconds(), columns, description)
}

func (b *Board) paint(colour, text string) string {
	if !b.colour {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}
