package dashboard

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// escapePattern matches what escape writes for one byte or character. page/dom.js has the same pattern.
const escapePattern = `\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})`

var (
	anyEscape     = regexp.MustCompile(escapePattern)
	leadingEscape = regexp.MustCompile("^" + escapePattern)
)

// escape returns text with an escape, as in Go, for each byte that is not UTF-8 and each character that does not show.
// Those include controls, and the characters that change the direction of text. Different texts give different results.
func escape(text string) string {
	var b strings.Builder
	for text != "" {
		switch r, size := utf8.DecodeRuneInString(text); {
		case isVisible(r) && (r != '\\' || !leadingEscape.MatchString(text)):
			b.WriteRune(r)
			text = text[size:]
		case size == 1:
			fmt.Fprintf(&b, `\x%02x`, text[0])
			text = text[1:]
		default:
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
			text = text[size:]
		}
	}
	return b.String()
}

func isVisible(r rune) bool {
	return r != utf8.RuneError && unicode.IsPrint(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// unescape undoes escape, so that a search finds any name as the page shows it.
func unescape(text string) string {
	return anyEscape.ReplaceAllStringFunc(text, func(match string) string {
		if original, err := strconv.Unquote(`"` + match + `"`); err == nil {
			return original
		}
		return match
	})
}

func escapeInPlace(texts ...*string) {
	for _, text := range texts {
		*text = escape(*text)
	}
}

func escapeEach(lists ...[]string) {
	for _, list := range lists {
		for i := range list {
			list[i] = escape(list[i])
		}
	}
}
