package algotest

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
)

var update = flag.Bool("update", false, "rewrite the indented lines of the transcripts")

// Transcripts replays each file in testdata/*.txt. An indented line is what must happen, a line that
// starts with # is a comment, and any other is one of these commands:
//
//	cluster a b c    start afresh, with room for one idle name on each member
//	textbook a b c   the same, in textbook mode
//	view a b         install a new view
//	a lock x         also read, try and release
//	deliver a b      deliver the oldest message from a to b
//	settle           deliver everything, oldest first
//	a tick short     a's short timer runs out; also sweep
//	idle             settle, and let every timer run out, until nothing is left to do
func Transcripts(t *testing.T, create func(algo.Config) algo.Algorithm) {
	files, err := filepath.Glob(filepath.Join("testdata", "*.txt"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			content, err := os.ReadFile(file)
			require.NoError(t, err)
			want := strings.ReplaceAll(string(content), "\r\n", "\n")
			if got := replay(t, create, want); *update {
				require.NoError(t, os.WriteFile(file, []byte(got), 0o600))
			} else {
				require.Equal(t, want, got)
			}
		})
	}
}

func replay(t *testing.T, create func(algo.Config) algo.Algorithm, transcript string) string {
	var c *Cluster
	var out strings.Builder
	for line := range strings.Lines(transcript) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		out.WriteString(line)
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0] == "#":
		case words[0] == "cluster" || words[0] == "textbook":
			c = New(t, create, algo.Config{Members: words[1:], Cache: 1, Textbook: words[0] == "textbook"})
		default:
			require.NotNil(t, c, "a transcript starts with cluster or textbook")
			c.obey(words)
			for _, event := range c.Story {
				out.WriteString("    " + event + "\n")
			}
			c.Story = nil
		}
	}
	require.Empty(t, c.InFlight, "a transcript ends at rest")
	return out.String()
}

func (c *Cluster) obey(words []string) {
	member := func(name string) int {
		require.Contains(c.t, c.config.Members, name)
		return slices.Index(c.config.Members, name)
	}
	switch {
	case words[0] == "settle":
		c.Settle()
	case words[0] == "idle":
		c.Wait(algo.Short, algo.Sweep)
	case len(words) == 3 && words[1] == "tick":
		t, known := map[string]algo.Timer{"short": algo.Short, "sweep": algo.Sweep}[words[2]]
		require.True(c.t, known && c.Members[member(words[0])].Running.Has(t), "%q: no such timer runs", words)
		c.Tick(member(words[0]), t)
	case words[0] == "view":
		c.Install(words[1:])
	case len(words) == 3 && words[0] == "deliver":
		c.Deliver(member(words[1]), member(words[2]))
	case len(words) == 3 && words[1] == "release":
		c.Release(member(words[0]), words[2])
	case len(words) == 3 && words[1] == "read":
		c.Acquire(member(words[0]), words[2], algo.Shared, false)
	case len(words) == 3 && (words[1] == "lock" || words[1] == "try"):
		c.Acquire(member(words[0]), words[2], algo.Exclusive, words[1] == "try")
	default:
		c.t.Fatalf("unknown command %q", words)
	}
}
