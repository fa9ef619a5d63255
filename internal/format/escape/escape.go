// Package escape escapes names and sentences, so that they are safe to print on a terminal.
package escape

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Name returns a simple name unchanged, and any other name in Go's quoted form. The result contains no control
// characters, and different names give different results.
func Name(name string) string {
	quoted := strconv.Quote(name)
	if name == "" || quoted[1:len(quoted)-1] != name || strings.ContainsAny(name, " ,") {
		return quoted
	}
	return name
}

// Names applies Name to each name, and joins the results with commas.
func Names(names []string) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = Name(name)
	}
	return strings.Join(texts, ", ")
}

// Text escapes the characters of a sentence that are not printable.
func Text(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r != utf8.RuneError && strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return b.String()
}
