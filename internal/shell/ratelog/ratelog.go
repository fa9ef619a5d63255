// Package ratelog limits the rate of log messages, so that traffic from outside cannot flood the log.
package ratelog

import (
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Interval is the least time between two lines with the same message.
const Interval = 10 * time.Minute

// A Log writes each message at most once per Interval. It is safe for concurrent use.
type Log struct {
	mu     sync.Mutex
	logger *zap.Logger
	last   map[string]time.Time
}

// New returns a Log that writes to logger, which may be nil.
func New(logger *zap.Logger) *Log {
	return &Log{logger: logger, last: map[string]time.Time{}}
}

// Write logs a message unless the same message was logged within Interval. The message must be a constant, but the
// fields may vary.
func (l *Log) Write(level zapcore.Level, message string, fields ...zap.Field) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last, seen := l.last[message]; l.logger == nil || seen && time.Since(last) < Interval {
		return
	}
	l.last[message] = time.Now()
	l.logger.Log(level, message, fields...)
}

// Close discards all later messages.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.logger = nil
}
