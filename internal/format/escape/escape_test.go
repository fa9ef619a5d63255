package escape

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNamesStayText(t *testing.T) {
	for name, want := range map[string]string{
		"invoice/42": "invoice/42", "größe": "größe", "": `""`, "a b": `"a b"`, `"a b"`: `"\"a b\""`,
		"\x1b[2J": `"\x1b[2J"`, "\xff": `"\xff"`, "\u202e": `"\u202e"`,
	} {
		require.Equal(t, want, Name(name))
	}
	require.Equal(t, `say "é"\n\x1b\xff`, Text("say \"é\"\n\x1b\xff"))
}
