package procs

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAFrozenWorkerEndsWhenTheTestIsKilled(t *testing.T) {
	const variable = "PROCS_TEST_TO_KILL"
	if os.Getenv(variable) != "" {
		c := New(t, Setup{Expect: 1})
		pid := c.Start("a", AnyPort, "").cmd.Process.Pid
		c.Freeze("a")
		_, err := unix.Wait4(pid, nil, unix.WUNTRACED, nil)
		require.NoError(t, err)
		fmt.Println(pid)
		_, _ = io.ReadAll(os.Stdin)
		return
	}

	test := exec.CommandContext(t.Context(), Current.worker(t), "-test.run", t.Name())
	test.Env = append(os.Environ(), variable+"=1", "TMPDIR="+t.TempDir())
	_, err := test.StdinPipe()
	require.NoError(t, err)
	output, err := test.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, test.Start())
	var pid int
	_, err = fmt.Fscan(output, &pid)
	require.NoError(t, err)
	worker, err := unix.PidfdOpen(pid, 0)
	require.NoError(t, err)
	defer unix.Close(worker)
	defer unix.PidfdSendSignal(worker, unix.SIGKILL, nil, 0) //nolint:errcheck // It should be gone by then.

	require.NoError(t, test.Process.Kill())
	require.Error(t, test.Wait())
	require.Eventually(t, func() bool {
		ended, _ := unix.Poll([]unix.PollFd{{Fd: int32(worker), Events: unix.POLLIN}}, 0)
		return ended == 1
	}, Timeout, checkPeriod, "the worker has outlived the test")
}
