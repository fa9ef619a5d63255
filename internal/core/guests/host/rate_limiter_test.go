package host

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/core/guests"
)

func TestAnIdleGuestSavesUpOnlyOneBurst(t *testing.T) {
	var r rateLimiter
	require.Zero(t, r.charge(time.Hour, guests.MaxRate/4))
	require.Equal(t, time.Second, r.charge(time.Hour, guests.MaxRate))
	require.Equal(t, time.Second/2, r.charge(time.Hour+time.Second, guests.MaxRate/2))
}
