package input

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLines(t *testing.T) {
	for _, text := range []string{
		"a\né", "\ufeffa\r\n\r\n é \r\n", "a\ré\r", "a\n\ufeffé\n\x00\x00", "a\r\né\r\n\x1a",
		"\xff\xfea\x00\r\x00\n\x00\xe9\x00", "\xfe\xff\x00a\x00\n\x00\xe9",
	} {
		assert.Equal(t, []string{"a", "é"}, Lines(text), "%q", text)
	}
	assert.Equal(t, []string{"\xe9\x00\x80"}, Lines("\xe9\x00\x80"), "bytes that are not text are kept")
}

func TestValue(t *testing.T) {
	for text, want := range map[string]string{
		" a b\r\n": "a b", "\"a\"\r": "a", `' a '`: "a", `""`: "", `"it's"`: "it's",
		`"`: `"`, `"a'`: `"a'`, `"a","b"`: `"a","b"`,
	} {
		assert.Equal(t, want, Value(text), "%q", text)
	}
}

func TestList(t *testing.T) {
	for _, text := range []string{
		"a:1,[::1]", "a:1\n[::1]\n", " a:1, [::1],\r\n", "a:1\t[::1]", "a:1;[::1]", `"a:1,[::1]"`, `["a:1", "[::1]"]`,
		"\ufeff# The first, and the second.\na:1 # b\n[::1]",
	} {
		assert.Equal(t, []string{"a:1", "[::1]"}, List(text, " "), "%q", text)
	}
}
