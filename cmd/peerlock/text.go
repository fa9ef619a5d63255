package main

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// shown returns a name as it is if that is plain to read, and otherwise in Go's quotes. Either way
// it holds nothing that a terminal would act on, and no two names give the same text.
func shown(name string) string {
	quoted := strconv.Quote(name)
	if name == "" || quoted[1:len(quoted)-1] != name || strings.ContainsAny(name, " ,") {
		return quoted
	}
	return name
}

// shownAll joins names with commas.
func shownAll(names []string) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = shown(name)
	}
	return strings.Join(texts, ", ")
}

// printable escapes whatever in a sentence is not visible text.
func printable(text string) string {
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

// brief rounds a duration to about three digits.
func brief(d time.Duration) string {
	unit := time.Microsecond
	for unit < time.Second && d.Abs() >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}
