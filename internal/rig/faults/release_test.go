//go:build linux || darwin

package faults

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/rig/procs"
	"github.com/peerlock/peerlock/mutex"
)

func TestTheReleasesDataDirsAreOpened(t *testing.T) {
	procs.NeedRelease(t)
	powerCut(t, procs.Released, procs.Current)
}

func TestTheReleasesTracesAreDrawn(t *testing.T) {
	procs.NeedRelease(t)
	t.Parallel()
	procs.OnBothAlgorithms(t, func(t *testing.T, algorithm mutex.Algorithm) {
		dir := t.TempDir()
		procs.Released.Command(t, nil, "demo", "--algorithm", algorithm.String(), "--turns=1", "--work=50ms", "--trace-dir", dir).Exits(0)
		traces, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
		require.NoError(t, err)
		require.Len(t, traces, 3)

		// The look of a diagram may change, but not the events in it. Each has a title.
		events := func(code procs.Code) []string {
			svg := code.Command(t, nil, append([]string{"diagram"}, traces...)...).Exits(0)
			return regexp.MustCompile(`<title>.*?</title>`).FindAllString(svg, -1)
		}
		want := events(procs.Released)
		require.Greater(t, len(want), 10)
		assert.ElementsMatch(t, want, events(procs.Current))
	})
}
