//go:build linux || darwin

package procs

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/race"
)

// Code says which version of peerlock a process runs.
type Code int

// Current is this source tree. Released is the commit that .ci/released names.
const (
	Current Code = iota
	Released
)

func (c Code) String() string { return [...]string{"this code", "the release"}[c] }

// requireVariable, which CI sets, turns the lack of git history from a skip into a failure.
const requireVariable = "REQUIRE_RELEASE"

// buildDir holds the programs that tests build. It is removed when the test binary exits.
var buildDir string

// NeedRelease skips the test if this copy of the source has no history. Otherwise it builds all
// programs. Call it before t.Parallel, so that the compiler starves no running node.
func NeedRelease(t *testing.T) {
	t.Helper()
	if _, err := releasedArchive(); err != nil {
		const why = "this test builds the release from git history, so it needs git and a full clone: %v"
		if os.Getenv(requireVariable) != "" {
			t.Fatalf(why, err)
		}
		t.Skipf(why, err)
	}
	Released.command(t)
	Current.command(t)
}

func (c Code) worker(t *testing.T) string {
	return c.program(t, "worker", os.Executable)
}

func (c Code) command(t *testing.T) string {
	return c.program(t, "peerlock", currentCommand)
}

func (c Code) program(t *testing.T, name string, current func() (string, error)) string {
	if c == Released {
		tree, err := releasedTree()
		require.NoError(t, err)
		return filepath.Join(tree, name)
	}
	path, err := current()
	require.NoError(t, err)
	return path
}

var root = sync.OnceValues(func() (string, error) {
	file, err := run(".", "go", "env", "GOMOD")
	return filepath.Dir(file), err
})

var releasedArchive = sync.OnceValues(func() (string, error) {
	root, err := root()
	if err != nil {
		return "", err
	}
	commit, err := os.ReadFile(filepath.Join(root, ".ci", "released"))
	if err != nil {
		return "", err
	}
	archive := filepath.Join(buildDir, "released.tar")
	_, err = run(root, "git", "archive", "-o", archive, strings.TrimSpace(string(commit)))
	return archive, err
})

// releasedTree returns a directory with the release's source, worker and command.
var releasedTree = sync.OnceValues(func() (string, error) {
	archive, err := releasedArchive()
	if err != nil {
		return "", err
	}
	tree, err := os.MkdirTemp(buildDir, "released")
	if err != nil {
		return "", err
	}
	if _, err := run(tree, "tar", "-xf", archive); err != nil {
		return "", err
	}
	workers := filepath.Join(tree, "internal", "rig", "faults") // This is a path in the release, so it does not follow renames here.
	if _, err := run(workers, "go", "test", "-c", "-vet=off", raceFlag, "-o", filepath.Join(tree, "worker")); err != nil {
		return "", err
	}
	return tree, buildCommand(tree, "peerlock")
})

var currentCommand = sync.OnceValues(func() (string, error) {
	root, err := root()
	if err != nil {
		return "", err
	}
	// go test repeats a cached result unless the test has looked at a directory in which a file changed.
	for _, dir := range []string{"cmd", "internal", "metrics"} {
		if err := filepath.WalkDir(filepath.Join(root, dir), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return "", err
		}
	}
	path := filepath.Join(buildDir, "peerlock")
	return path, buildCommand(root, path)
})

// raceFlag makes builds match the test's own, so that they find its dependencies in the build cache.
var raceFlag = fmt.Sprint("-race=", race.Enabled)

func buildCommand(tree, path string) error {
	_, err := run(tree, "go", "build", "-buildvcs=false", raceFlag, "-o", path, "./cmd/peerlock")
	return err
}

func run(dir, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w: %s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}
