package transport

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"sync"
	"time"
)

// waitNotice is a byte that a node sends ahead of its hello, to tell a client that it is still waiting for its turn.
const waitNotice = '.'

// A handshakeQueue makes clients take turns at their handshakes, because many at once would take the processor from
// heartbeats. It has an element for each client whose handshake has just begun.
//
// A client that gave up and dialled again would add to the load that it is waiting for. So the node sends it a notice
// each time that its wait has doubled, and the client gives up only when the node falls silent.
type handshakeQueue chan struct{}

// await waits for the turn of c. The turn ends when done is called, or after maxTurn if the client is slow.
func (q handshakeQueue) await(c *conn) (done func()) {
	stop := sendWaitNotices(c)
	q <- struct{}{}
	stop()
	end := sync.OnceFunc(func() { <-q })
	timer := time.AfterFunc(maxTurn, func() {
		runtime.Gosched() // If this node is what delays the handshake, the next turn waits for the work that is ready.
		end()
	})
	return func() {
		timer.Stop()
		end()
	}
}

// sendWaitNotices sends notices on c until stop is called. None is sent after stop has returned.
func sendWaitNotices(c *conn) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer
	began, stopped := time.Now(), false
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(firstWaitNotice, func() {
		mu.Lock()
		defer mu.Unlock()
		if stopped {
			return
		}
		_ = c.SetWriteDeadline(time.Now().Add(handshakeTimeout))
		if _, err := c.Write([]byte{waitNotice}); err == nil { // After an error the handshake fails at once.
			timer.Reset(time.Since(began))
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
	}
}

// awaitTurn reads the notices that a node sends while the client on c waits in its handshakeQueue. Each one extends the
// deadline of c. The result reads on from the start of the node's hello.
func (id *identity) awaitTurn(c *conn, progress func(answered bool)) (io.Reader, error) {
	began, first := time.Now(), []byte{waitNotice}
	for notices := 0; first[0] == waitNotice && notices <= maxWaitNotices; notices++ {
		if _, err := io.ReadFull(c, first); err != nil {
			return nil, err
		}
		_ = c.SetDeadline(time.Now().Add(id.handshakeLimit() + time.Since(began)))
		progress(true)
	}
	return io.MultiReader(bytes.NewReader(first), c), nil
}

type progressKey struct{}

// WithProgress returns a context for a dial, which calls progress at each sign of life before the dial has succeeded. The
// argument is false for the TCP connection, which a frozen node or a proxy accepts too, and true once the node has answered.
// A node that makes the client wait shows the next sign within about the time that has passed so far.
func WithProgress(ctx context.Context, progress func(answered bool)) context.Context {
	return context.WithValue(ctx, progressKey{}, progress)
}

func progressOf(ctx context.Context) func(answered bool) {
	if progress, ok := ctx.Value(progressKey{}).(func(bool)); ok {
		return progress
	}
	return func(bool) {}
}
