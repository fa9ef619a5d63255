package pauses

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const lease = 2 * time.Second

// run steps a machine with a deadline each eighth of a lease, and returns the time of the last step.
func run(d *Detector, now time.Duration, steps int, late time.Duration) time.Duration {
	for range steps {
		now += lease / 8
		d.Expect(now)
		now += late
		d.Step(now, lease)
	}
	d.Expect(now + lease/8)
	return now
}

func TestSmallDelaysNeverAddUpToAPause(t *testing.T) {
	var d Detector
	require.False(t, d.Explains(0, run(&d, 0, 1000, lease/50), lease))
}

func TestLongDelaysAddUpToAPause(t *testing.T) {
	var d Detector
	require.True(t, d.Explains(0, run(&d, 0, 3, lease/5), lease))
}

func TestAPauseIsSeenBeforeTheMachineRunsAgain(t *testing.T) {
	var d Detector
	require.True(t, d.Explains(0, run(&d, 0, 3, 0)+lease, lease))
}

func TestAPauseExplainsOnlyEarlierHoldsAndOnlyForALease(t *testing.T) {
	var d Detector
	ended := run(&d, 0, 1, lease)
	now := run(&d, ended, 7, 0)
	require.True(t, d.Explains(0, now, lease))
	require.False(t, d.Explains(ended, now, lease))
	require.False(t, d.Explains(0, run(&d, now, 2, 0), lease))
}
