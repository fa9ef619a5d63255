package spool

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Tee returns a logger that writes to handler as well.
func Tee(logger *zap.Logger, handler slog.Handler) *zap.Logger {
	return logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return zapcore.NewTee(core, slogCore{handler}) }))
}

// A slogCore writes zap's entries to a slog.Handler. Zap's own adapter works only in the other direction.
type slogCore struct{ handler slog.Handler }

// slogLevel converts a level. Both packages use 0 for info, and slog's levels are four apart.
func slogLevel(level zapcore.Level) slog.Level { return 4 * slog.Level(level) }

func (c slogCore) Enabled(level zapcore.Level) bool {
	return c.handler.Enabled(context.Background(), slogLevel(level))
}

func (c slogCore) With(fields []zap.Field) zapcore.Core {
	return slogCore{c.handler.WithAttrs(attrs(fields))}
}

func (c slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c slogCore) Write(entry zapcore.Entry, fields []zap.Field) error {
	record := slog.NewRecord(entry.Time, slogLevel(entry.Level), entry.Message, 0)
	record.AddAttrs(attrs(fields)...)
	return c.handler.Handle(context.Background(), record)
}

func (slogCore) Sync() error { return nil }

func attrs(fields []zap.Field) (list []slog.Attr) {
	for _, field := range fields {
		values := zapcore.NewMapObjectEncoder()
		field.AddTo(values)
		for _, key := range slices.Sorted(maps.Keys(values.Fields)) {
			list = append(list, slog.Any(key, values.Fields[key]))
		}
	}
	return list
}
