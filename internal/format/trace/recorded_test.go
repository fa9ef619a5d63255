package trace

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Each file has the traces of three nodes, as "peerlock demo" of the commit in its name wrote them.
func TestTracesOfEveryReleaseAreReadWhole(t *testing.T) {
	for _, release := range []string{"73a5cd5", "beee122"} {
		for _, algorithm := range []string{"ricart-agrawala", "token-ring"} {
			t.Run(release+"/"+algorithm, func(t *testing.T) {
				recorded, err := os.ReadFile(filepath.Join("testdata", release+"-"+algorithm+".jsonl"))
				require.NoError(t, err)
				lines, err := Read(bytes.NewReader(recorded))
				require.NoError(t, err)
				require.NotEmpty(t, lines)

				var again strings.Builder
				require.NoError(t, Write(&again, lines))
				require.Equal(t, strings.Fields(string(recorded)), strings.Fields(again.String()), "a line or a field was lost")
			})
		}
	}
}
