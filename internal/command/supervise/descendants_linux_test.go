package supervise

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// The rest of the package takes over its process, and so is tested through the command.
func TestDescendantsAreFoundWhateverTheirNames(t *testing.T) {
	shellCopy := filepath.Join(t.TempDir(), "a) S 1 1 (b")
	require.NoError(t, os.Symlink(shell, shellCopy))
	child := exec.Command(shellCopy, "-c", "read line")
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := child.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = child.Wait()
	})
	pid := child.Process.Pid

	var f descendants
	require.Equal(t, []process{{pid: pid, group: pid, target: -pid, root: pid}}, f.list())
	require.Equal(t, []int{pid}, scanChildren()(os.Getpid()))
	f.preexisting = map[identity]bool{readStat(pid).identity: true}
	require.Empty(t, f.list())
}
