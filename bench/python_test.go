//go:build unix

package main

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPythonRuns(t *testing.T) {
	if exec.Command("python3", "-c", "import sys; sys.exit(sys.version_info < (3, 11))").Run() != nil {
		t.Skip("this part needs Python 3.11 or later")
	}
	t.Parallel()
	assert.Regexp(t, `token ring +\| new each time +\| [1-9]`, output(t, "-rounds=1", "-time=50ms", "-systems=ring", "python"))
}
