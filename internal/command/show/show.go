// Package show turns names and sentences into text that no terminal acts on.
package show

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Name returns a name as it is if that is plain to read, and otherwise in Go's quotes. Either way
// it holds nothing that a terminal would act on, and no two names give the same text.
func Name(name string) string {
	quoted := strconv.Quote(name)
	if name == "" || quoted[1:len(quoted)-1] != name || strings.ContainsAny(name, " ,") {
		return quoted
	}
	return name
}

// Names joins names with commas.
func Names(names []string) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = Name(name)
	}
	return strings.Join(texts, ", ")
}

// Text escapes whatever in a sentence is not visible text.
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
