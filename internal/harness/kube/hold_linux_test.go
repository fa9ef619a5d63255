package kube

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A hold is peerlock run with a job that never finishes. The job keeps a file locked, so the kernel sees any overlap.
type hold struct {
	ended   chan struct{}
	endedAt time.Time // It is set before ended is closed.
}

// hold returns once the job runs under a lock that was taken through p. It fails if the last job has yet to end.
func (d *deployment) hold(t *testing.T, p *process) *hold {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), filepath.Join(d.dir, "peerlock"), "run", "--addr", p.ip, "--timeout", timeout.String(), "job", "--",
		"flock", "--nonblock", "--no-fork", filepath.Join(d.dir, "job.lock"), "sh", "-c", "echo; exec sleep 3600")
	cmd.Env, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), "PEERLOCK_SECRET=" + d.secret}, t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	h := &hold{ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		h.endedAt = time.Now()
		close(h.ended)
	}()
	t.Cleanup(func() { <-h.ended })
	require.NoError(t, err, "the job did not start through %s: it got no lock, or another job still runs", p.name)
	return h
}

func (h *hold) isHeld() bool {
	select {
	case <-h.ended:
		return false
	default:
		return true
	}
}
