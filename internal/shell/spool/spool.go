// Package spool writes a log asynchronously, so that a slow or hung Logger cannot block a node.
package spool

import (
	"slices"
	"sync"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/peerlock/peerlock/internal/shell/background"
)

// maxUnlogged is how many lines may wait for a slow Config.Logger.
const maxUnlogged = 1024

// A Spool writes the log from a goroutine of its own. Otherwise a pipe that nobody reads would stop
// the timers that renew the lease and end the contexts of lost holds.
type Spool struct {
	mu      sync.Mutex
	lines   []logLine // lines holds the queued lines. The first is being written.
	skipped int       // skipped counts the lines dropped since one was last queued.
	closed  bool
	written <-chan struct{} // written is closed when the latest writer has run out of lines.
}

type logLine struct {
	core   zapcore.Core
	entry  zapcore.Entry
	fields []zap.Field
}

// Wrap returns a logger that writes to logger by way of the spool.
func (s *Spool) Wrap(logger *zap.Logger) *zap.Logger {
	return logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return spooledCore{core, s} }))
}

func (s *Spool) add(line logLine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.lines) == maxUnlogged {
		s.skipped++
		return
	}
	if s.skipped > 0 {
		line.fields, s.skipped = append(line.fields, zap.Int("lines_skipped", s.skipped)), 0
	}
	if s.lines = append(s.lines, line); len(s.lines) == 1 {
		s.written = background.Go(s.write)
	}
}

func (s *Spool) write() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; len(s.lines) > 0; s.lines = slices.Delete(s.lines, 0, 1) {
		line := s.lines[0]
		s.mu.Unlock()
		line.core.Check(line.entry, nil).Write(line.fields...)
		s.mu.Lock()
	}
}

// Close stops accepting lines, and waits until the queued lines are written. If the logger hangs, Close drops them.
func (s *Spool) Close() {
	s.mu.Lock()
	s.closed = true
	written := s.written
	s.mu.Unlock()
	if written != nil && !background.Await(written, background.CloseTimeout) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lines = s.lines[:min(len(s.lines), 1)]
	}
}

type spooledCore struct {
	zapcore.Core
	spool *Spool
}

func (c spooledCore) With(fields []zap.Field) zapcore.Core {
	return spooledCore{c.Core.With(fields), c.spool}
}

func (c spooledCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c spooledCore) Write(entry zapcore.Entry, fields []zap.Field) error {
	c.spool.add(logLine{c.Core, entry, slices.Clone(fields)})
	return nil
}
