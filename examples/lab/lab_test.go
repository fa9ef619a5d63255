package lab

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachExerciseFailsForItsReason(t *testing.T) {
	t.Parallel()
	out, err := goTest(t, nil, "./clocks", "./tiebreak", "./ring")
	require.Error(t, err)
	require.Contains(t, out, "--- PASS: TestOnAGoodNetwork")
	require.Contains(t, out, "token from 0 to 1 is lost")

	// The page shows the other two failures in full.
	page := read(t, "../../docs/lab.md")
	for _, verdict := range []string{"deadlock: node 0", "exclusion: nodes 0 and 1"} {
		_, story, found := strings.Cut(page, "```text\n"+verdict)
		require.True(t, found, verdict)
		story, _, _ = strings.Cut(story, "```")
		require.Contains(t, strings.ReplaceAll(out, "\n        ", "\n"), verdict+story)
	}
}

func TestEachSolutionPasses(t *testing.T) {
	t.Parallel()
	solved := map[string]string{}
	for _, name := range []string{"clocks", "tiebreak", "ring"} {
		solved[name+"/node.go"] = patched(t, name)
	}
	out, err := goTest(t, solved, "./clocks", "./tiebreak", "./ring")
	require.NoError(t, err, out)
	require.Equal(t, 4, strings.Count(out, "--- PASS"), out)
}

// goTest runs the tests of some exercises, with other text in the place of some files.
func goTest(t *testing.T, sources map[string]string, args ...string) (string, error) {
	dir, files := t.TempDir(), map[string]string{}
	for name, source := range sources {
		files[name] = filepath.Join(dir, strings.ReplaceAll(name, "/", "-"))
		require.NoError(t, os.WriteFile(files[name], []byte(source), 0o600))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": files})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay"), overlay, 0o600))
	args = append([]string{"test", "-v", "-vet=off", "-tags=exercise", "-overlay=" + filepath.Join(dir, "overlay")}, args...)
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	return string(out), err
}

// patched returns an exercise with its solution applied.
func patched(t *testing.T, name string) string {
	source := read(t, name+"/node.go")
	for _, hunk := range strings.Split(read(t, "solutions/"+name+".patch"), "\n@@")[1:] {
		var before, after string
		for _, line := range strings.Split(strings.TrimSuffix(hunk, "\n"), "\n")[1:] {
			if line[0] != '+' {
				before += line[1:] + "\n"
			}
			if line[0] != '-' {
				after += line[1:] + "\n"
			}
		}
		source = replace(t, source, before, after)
	}
	return source
}

func replace(t *testing.T, source, before, after string) string {
	require.Equal(t, 1, strings.Count(source, before), "has the exercise been changed? It lacks:\n%s", before)
	return strings.Replace(source, before, after, 1)
}

func read(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}
