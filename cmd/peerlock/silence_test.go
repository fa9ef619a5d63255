package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAnOverloadedMachineExcusesASilenceAndOnlyForAMinute(t *testing.T) {
	patience := func(lateness func(tick int) time.Duration) time.Duration {
		var s silence
		for tick := 0; !s.tooLong(); tick++ {
			s.tick(silenceTick, lateness(tick))
		}
		return s.total
	}
	assert.Equal(t, answerTimeout, patience(func(int) time.Duration { return time.Millisecond }))
	assert.Equal(t, restartTimeout, patience(func(tick int) time.Duration { return time.Duration(tick%2) * 20 * time.Millisecond }))
	assert.Equal(t, answerTimeout+time.Second, patience(func(tick int) time.Duration {
		return map[int]time.Duration{9: time.Hour}[tick]
	}), "a pause excuses only the silence before it")
}
