//go:build linux || darwin

package faults

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/peerlock/peerlock/internal/harness/procs"
	"github.com/peerlock/peerlock/mutex"
)

const outOfDescriptors = "out of file descriptors"

// denyDescriptors lets p open no more files or connections, until the function that it returns is called.
func denyDescriptors(p *procs.Process) (restore func()) {
	before := procs.Call[uint64](p, "LimitFiles", uint64(0))
	return func() { procs.Call[uint64](p, "LimitFiles", before) }
}

func TestAMemberWithNoDescriptorsSaysSoAndRecovers(t *testing.T) {
	t.Parallel()
	c, _ := startWithDisks(t, mutex.RicartAgrawala)
	a, b := c.Running["a"], c.Running["b"]
	fence := a.Lock("x")
	procs.Refuses[int64](b, "Try", "x", mutex.ErrLocked)
	restore := denyDescriptors(a)

	// Node a keeps its connections, but can make none to the restarted node c.
	addr := c.Running["c"].Addr
	c.Kill("c")
	waiter := procs.Begin[int64](c.Start("c", addr, ""), "LockBriefly", "x")
	awaitStatus(t, a, outOfDescriptors, true)
	c.AwaitView("a", "b")
	assert.Equal(t, fence, a.Held("x"))

	restore()
	c.AwaitView("a", "b", "c")
	awaitStatus(t, a, outOfDescriptors, false)
	a.Unlock("x")
	assert.Greater(t, waiter.Wait(), fence)
}

func TestAGuestWithNoDescriptorsWaitsAndRecovers(t *testing.T) {
	t.Parallel()
	c := procs.New(t, procs.Setup{Expect: 1, AllowGuests: true})
	addr := c.Start("a", procs.AnyPort, "").Addr
	guest := c.StartGuest("guest", "a")
	before := guest.LockBriefly("x")
	restore := denyDescriptors(guest)

	c.Kill("a")
	c.Start("a", addr, "")
	awaitStatus(t, guest, outOfDescriptors, true)
	waiter := procs.Begin[int64](guest, "LockBriefly", "x")
	c.Running["a"].LockBriefly("x")
	restore()
	assert.Greater(t, waiter.Wait(), before)
}
