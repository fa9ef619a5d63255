package escape

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
)

// A Writer escapes the control characters that JSON allows but that a terminal may act on. Each write must
// consist of whole characters.
type Writer struct{ To io.Writer }

func (w Writer) Write(text []byte) (int, error) {
	var out bytes.Buffer
	for _, r := range string(text) {
		if r == '\n' || r == '\t' || strconv.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	if _, err := out.WriteTo(w.To); err != nil {
		return 0, err
	}
	return len(text), nil
}
