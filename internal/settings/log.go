package settings

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/peerlock/peerlock/internal/format/escape"
)

// Log holds the settings of the log.
type Log struct {
	level string
	json  bool
}

// AddFlags adds a flag for each setting.
func (f *Log) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.level, "log-level", "info", "the lowest `level` to log: debug, info, warn or error")
	flags.BoolVar(&f.json, "json", false, "log in JSON")
}

// Logger returns a logger that writes to standard error.
func (f *Log) Logger() (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(f.level)
	if err != nil {
		return nil, fmt.Errorf("--log-level is %q: use debug, info, warn or error", f.level)
	}
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	encoder := zapcore.NewConsoleEncoder(format)
	if f.json {
		encoder = zapcore.NewJSONEncoder(format)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(escape.Writer{To: os.Stderr})), level)), nil
}
