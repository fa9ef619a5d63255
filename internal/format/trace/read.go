package trace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/peerlock/peerlock/internal/format/input"
)

// maxLine is several times the longest line that a node writes.
const maxLine = 256 << 10

// linePrefix begins each line that a node writes. It cannot occur inside a JSON string.
const linePrefix = `{"v":`

// Read returns the lines of a trace. It skips blank lines and the damage that a crash leaves, which is NUL bytes and
// truncated lines. A restarted node may have appended to a truncated line, and Read recovers what it appended.
func Read(r io.Reader) ([]Line, error) {
	var (
		lines    []Line
		damaged  bool
		afterNUL bool
		number   = 1
	)
	in := bufio.NewScanner(input.Reader(r))
	in.Buffer(nil, maxLine)
	in.Split(scanToBreak)
	for in.Scan() {
		text := in.Text()
		ended, atNUL := strings.HasSuffix(text, "\n"), strings.HasSuffix(text, "\x00")
		pieces := split(input.Trim(text))
		for i, piece := range pieces {
			line, err := parse(piece)
			// A truncated piece is crash damage if it begins like a line, or if another line was appended to it.
			torn := truncated(piece) && (strings.HasPrefix(piece, linePrefix) || i < len(pieces)-1)
			// Any other fragment is crash damage if it touches a NUL, or if it ends a file that had good lines.
			atCrashSite := atNUL || afterNUL || !ended && lines != nil
			switch {
			case err == nil:
				lines = append(lines, line)
			case torn, atCrashSite && !isJSONObject(piece):
				damaged = true
			default:
				return nil, fmt.Errorf("line %d %w", number, err)
			}
		}
		if afterNUL, damaged = atNUL, damaged || atNUL; ended {
			number++
		}
	}
	switch {
	case errors.Is(in.Err(), bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than any line of a peerlock trace", number)
	case in.Err() == nil && lines == nil && damaged:
		return nil, errors.New("it has only NUL bytes or lines cut short: leave it out, or if it is UTF-16, save it as UTF-8")
	}
	return lines, in.Err()
}

// scanToBreak is a bufio.SplitFunc whose tokens end with their newline or NUL.
func scanToBreak(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexAny(data, "\n\x00"); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// split separates lines that have no newline between them.
func split(text string) (pieces []string) {
	for text != "" {
		end := len(text)
		if i := strings.Index(text[1:], linePrefix); i >= 0 && !isJSONObject(text) {
			end = 1 + i
		}
		pieces, text = append(pieces, text[:end]), text[end:]
	}
	return pieces
}

func isJSONObject(text string) bool { return text[0] == '{' && json.Valid([]byte(text)) }

func truncated(text string) bool {
	return errors.Is(json.NewDecoder(strings.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}

func parse(text string) (Line, error) {
	var line Line
	err := json.Unmarshal([]byte(text), &line)
	switch {
	case line.Version > Version:
		return line, fmt.Errorf("is of version %d, and this program reads version %d: use a newer peerlock", line.Version, Version)
	case err != nil:
		return line, fmt.Errorf("is not from a peerlock trace: %w", err)
	case line.Version < 1 || line.Node == "" || line.Event == "":
		return line, errors.New(`is not from a peerlock trace: it lacks "v", "node" or "event"`)
	}
	return line, nil
}
