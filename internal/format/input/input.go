// Package input cleans up text that comes from shells, env files, editors and crashed programs.
package input

import (
	"io"
	"slices"
	"strings"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Reader turns UTF-16 with a byte order mark into UTF-8, and drops the mark. Other bytes pass as they are.
func Reader(r io.Reader) io.Reader { return transform.NewReader(r, utf.BOMOverride(transform.Nop)) }

// Decode is Reader for a string.
func Decode(text string) string {
	decoded, _ := io.ReadAll(Reader(strings.NewReader(text))) // Neither end can fail.
	return string(decoded)
}

// Lines decodes text, and returns the lines that are not blank, trimmed.
func Lines(text string) []string {
	return slices.DeleteFunc(SplitLines(Decode(text)), func(line string) bool { return line == "" })
}

// SplitLines returns every line of decoded text, trimmed. A line ends with LF, CRLF or CR.
func SplitLines(text string) []string {
	lines := strings.Split(lineEnds.Replace(text), "\n")
	for i, line := range lines {
		lines[i] = Trim(line)
	}
	return lines
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Trim removes invisible characters from both ends of text.
func Trim(text string) string { return strings.TrimFunc(text, blank) }

// blank reports whether r is white space, NUL, a DOS end-of-file mark, a zero-width space or a byte order mark.
func blank(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\x00\x1a\u200b\ufeff", r) }

// Value trims text, and removes a pair of quotes that encloses all of it. Some readers of env files leave such quotes.
func Value(text string) string {
	text = Trim(text)
	for _, quote := range []string{`"`, `'`} {
		if parts := strings.Split(text, quote); len(parts) == 3 && parts[0] == "" && parts[2] == "" {
			return Trim(parts[1])
		}
	}
	return text
}

// List returns the words in texts. Commas, semicolons, quotes and white space separate words. A # starts a comment, and
// the brackets of a JSON array are dropped.
func List(texts ...string) []string {
	var words []string
	for _, text := range texts {
		for _, line := range Lines(text) {
			line, _, _ = strings.Cut(line, "#")
			words = append(words, strings.FieldsFunc(line, func(r rune) bool { return blank(r) || strings.ContainsRune(`,;"'`, r) })...)
		}
	}
	return slices.DeleteFunc(words, func(word string) bool { return strings.Trim(word, "[]") == "" })
}
