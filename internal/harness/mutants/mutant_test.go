package mutants

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var plant = flag.Bool("plant", false, "build each mutant, and run the test that must catch it")

const root = "../../.."

// A mutant is one change to one file.
type mutant struct {
	name     string
	file     string // From the root of the module.
	old, new string // old occurs exactly once in the file.
	caughtBy catcher
}

// A catcher is a test that passes on the real code and fails on the mutant.
type catcher struct {
	pkg  string   // From the root of the module.
	test string   // A test's name, and perhaps "/" and a pattern for its subtests.
	says string   // Part of what it must print, so that it fails for the right reason.
	args []string // For the test.
}

// check has a subtest for each mutant.
func check(t *testing.T, mutants []mutant) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			source, err := m.apply()
			require.NoError(t, err)
			require.NoError(t, m.caughtBy.exists())
			if *plant {
				require.NoError(t, m.caughtBy.passes(t))
				require.NoError(t, m.caughtBy.judge(m.caughtBy.run(t, "-overlay", overlay(t, m.file, source))))
			}
		})
	}
}

// apply returns the changed source of the file.
func (m mutant) apply() (string, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return "", err
	}
	text := strings.ReplaceAll(string(source), "\r\n", "\n")
	if n := strings.Count(text, m.old); n != 1 {
		return "", fmt.Errorf("%s has %q %d times, not once: bring the mutant up to date", m.file, m.old, n)
	}
	text = strings.Replace(text, m.old, m.new, 1)
	_, err = parser.ParseFile(token.NewFileSet(), m.file, text, parser.SkipObjectResolution)
	return text, err
}

// overlay returns the path of a file that tells the go command to read source in place of file.
func overlay(t *testing.T, file, source string) string {
	original, err := filepath.Abs(filepath.Join(root, file))
	require.NoError(t, err)
	dir := t.TempDir()
	changed, path := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	content, err := json.Marshal(map[string]map[string]string{"Replace": {original: changed}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(changed, []byte(source), 0o600))
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func (c catcher) function() string {
	name, _, _ := strings.Cut(c.test, "/")
	return name
}

func (c catcher) exists() error {
	files, err := filepath.Glob(filepath.Join(root, c.pkg, "*_test.go"))
	if err != nil {
		return err
	}
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil || strings.Contains(string(source), "\nfunc "+c.function()+"(") {
			return err
		}
	}
	return fmt.Errorf("%s has no %s", c.pkg, c.function())
}

// passed has the runs that the real code has passed. The go command caches none that has flags of its own.
var passed = map[string]bool{}

// passes runs the test on the real code.
func (c catcher) passes(t *testing.T) error {
	key := fmt.Sprint(c.pkg, c.test, c.args)
	if passed[key] {
		return nil
	}
	if output, err := c.run(t); err != nil {
		return fmt.Errorf("%s fails without the mutant: %w\n%s", c.test, err, output)
	}
	passed[key] = true
	return nil
}

func (c catcher) run(t *testing.T, flags ...string) (output string, err error) {
	pattern := "^" + c.function() + "$" + strings.TrimPrefix(c.test, c.function())
	args := slices.Concat([]string{"test", "-vet=off", "-timeout=5m", "-run", pattern}, flags, []string{"./" + c.pkg}, c.args)
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = root
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// judge returns nil if a run on a mutant has caught it. A compile error or a timeout is no catch.
func (c catcher) judge(output string, err error) error {
	switch {
	case err == nil:
		return fmt.Errorf("the mutant survives %s", c.test)
	case !strings.Contains(output, "--- FAIL: "+c.function()+" "):
		return fmt.Errorf("%s did not get as far as failing: %w\n%s", c.test, err, output)
	case !strings.Contains(output, c.says):
		return fmt.Errorf("%s fails without saying %q:\n%s", c.test, c.says, output)
	}
	return nil
}

func TestOnlyTheNamedFailureIsACatch(t *testing.T) {
	c, failed := catcher{test: "TestLock/readers", says: "exclusion:"}, &exec.ExitError{}
	require.NoError(t, c.judge("--- FAIL: TestLock (0.1s)\nexclusion: two hold", failed))
	require.ErrorContains(t, c.judge("ok", nil), "survives")
	require.ErrorContains(t, c.judge("exclusion: undefined\nFAIL [build failed]", failed), "as far as")
	require.ErrorContains(t, c.judge("panic: test timed out after 5m0s", failed), "as far as")
	require.ErrorContains(t, c.judge("--- FAIL: TestLock (0.1s)\nprogress: stuck", failed), "without saying")
}
