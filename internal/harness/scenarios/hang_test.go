package scenarios

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// A pipe is a writer that nobody reads, until it is opened.
type pipe struct {
	open   chan struct{}
	writes atomic.Int64
}

func (p *pipe) Write(data []byte) (int, error) {
	p.writes.Add(1)
	<-p.open
	return len(data), nil
}

func TestALoggerAndATraceThatHangHoldUpNothing(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		log, trace := &pipe{open: make(chan struct{})}, &pipe{open: make(chan struct{})}
		specs := w.specs(3)
		specs[0].Trace = trace
		specs[0].Logger = zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zapcore.EncoderConfig{}), zapcore.AddSync(log), zap.DebugLevel))
		started, err := w.Start(specs[0])
		require.NoError(t, err)
		a, b, c := &node{Node: started, w: w}, w.start(specs[1]), w.start(specs[2])
		w.settle(forever, a, b, c)
		hold := a.lock("x")
		w.serve(time.Second, a, b, c)
		time.Sleep(3 * lease)
		require.NoError(t, hold.Unlock())

		began := time.Now()
		require.NoError(t, a.Close())
		assert.Less(t, time.Since(began), 3*time.Second)
		w.settle(time.Second, b, c)

		close(log.open)
		close(trace.open)
		synctest.Wait()
		assert.EqualValues(t, 1, log.writes.Load(), "no line begins after Close")
		assert.EqualValues(t, 1, trace.writes.Load(), "no line begins after Close")
	})
}
