package ratelog

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestEachMessageComesOncePerInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, lines := observer.New(zap.InfoLevel)
		log := New(zap.New(core))
		for i := range 25 {
			log.Write(zap.WarnLevel, "one", zap.Int("i", i))
			log.Write(zap.WarnLevel, "other")
			time.Sleep(Interval / 10)
		}
		assert.Equal(t, 3, lines.FilterMessage("one").Len())
		assert.Equal(t, 3, lines.FilterMessage("other").Len())

		log.Close()
		log.Write(zap.WarnLevel, "new")
		assert.Equal(t, 6, lines.Len())
	})
}

func TestNoLogger(t *testing.T) {
	assert.NotPanics(t, func() { New(nil).Write(zap.WarnLevel, "one") })
}
