// Package replicatest runs an example from its test as a user would: as a program, with arguments.
package replicatest

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

const variable = "CREWTEST_MAIN"

// Algorithms are the values of every example's -algorithm flag.
var Algorithms = []string{"ricart-agrawala", "token-ring"}

// Main is the body of a TestMain. It lets the test binary double as the example.
func Main(m *testing.M, main func()) {
	if os.Getenv(variable) != "" {
		main()
		os.Exit(0)
	}
	os.Exit(m.Run())
}

// Run runs the example to its end, requires the exit status, and returns all that it printed.
func Run(t *testing.T, status int, args ...string) string {
	t.Helper()
	program, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = append(os.Environ(), variable+"=1")
	output, err := cmd.CombinedOutput()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "%v\n%s", err, output)
	return string(output)
}
