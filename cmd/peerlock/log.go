package main

import (
	"os"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// logFlags are for the verbs that run until they are stopped.
type logFlags struct {
	level string
	json  bool
}

func (f *logFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.level, "log-level", "info", "the lowest `level` to log: debug, info, warn or error")
	flags.BoolVar(&f.json, "json", false, "log in JSON")
}

func (f *logFlags) logger() (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(f.level)
	if err != nil {
		return nil, failf(exitUsage, "--log-level is %q: use debug, info, warn or error", f.level)
	}
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewConsoleEncoder(format)
	if f.json {
		encoder = zapcore.NewJSONEncoder(format)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(escapingWriter{os.Stderr})), level)), nil
}
