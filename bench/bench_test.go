//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// noLock is a system that grants everything, to show that the checks can fail.
type noLock struct{}

func (noLock) locker(context.Context, Options) (locker, error) { return noLock{}, nil }
func (noLock) lock(context.Context, string) (int64, error)     { return 0, nil }
func (noLock) unlock(context.Context) error                    { return nil }
func (noLock) close()                                          {}

var broken = contender{key: "broken", title: "no lock", connect: func(Setup) (connection, error) { return noLock{}, nil }}

func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) != "" {
		systems = append(systems, broken)
	}
	serveIfWorker()
	os.Exit(m.Run())
}

func output(t *testing.T, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, run(t.Context(), args, &out, io.Discard))
	return out.String()
}

func TestRaceRunsEveryWorkloadAndReportsAMissingRival(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	chart := filepath.Join(t.TempDir(), "race.svg")
	out := output(t, "-rounds=1", "-time=100ms", "-systems=ring, RA,etcd", "-chart", chart, "race")

	assert.Contains(t, out, "etcd is missing")
	assert.NotContains(t, out, "Ratios")
	for _, w := range workloads {
		assert.Regexp(t, `\| `+w.Name+` +\| token ring +\| [1-9].*\n\| +\| Ricart-Agrawala +\| [1-9]`, out)
	}
	svg, err := os.ReadFile(chart)
	require.NoError(t, err)
	var drawn struct {
		Bars []struct{} `xml:"g>rect"`
	}
	require.NoError(t, xml.Unmarshal(svg, &drawn))
	assert.Len(t, drawn.Bars, 2*len(workloads))
}

func TestAServerThatIsALinkKeepsItsName(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	link := filepath.Join(dir, "redis-server")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "redis-check-rdb"), nil, 0o700))
	require.NoError(t, os.Symlink("redis-check-rdb", link))

	path, err := contender{program: "redis-server"}.find()
	require.NoError(t, err)
	assert.Equal(t, link, path)
}

func TestOtherPartsRun(t *testing.T) {
	for part, want := range map[string]string{
		"events": `all three restart.*\| [1-9]`,
		"scale":  `\| 5 +\| [1-9]`,
		"limits": `messages in 3,000 grants +\| 0 `,
	} {
		for _, algorithm := range []string{ringKey, raKey} {
			t.Run(part+"/"+algorithm, func(t *testing.T) {
				t.Parallel()
				assert.Regexp(t, want, output(t, "-rounds=1", "-time=50ms", "-nodes=5", "-names=1000", "-systems", algorithm, part))
			})
		}
	}
}

func TestBystandersRun(t *testing.T) {
	t.Parallel()
	out := output(t, "-time=100ms", "-systems=ring", "-leases=2s", "-struck=oldest", "-deploys=3", "-strikes=kill,late,deploy", "bystanders")
	// Some names are at home on the victim, so a fault that has struck makes some calls wait.
	for _, fault := range []string{"killed", "answers 300 ms late"} {
		assert.Regexp(t, fault+` +\| [1-9][\d,]* +\| \d+ +\| [1-9]`, out)
	}
	assert.Regexp(t, `rolling deploy of 3 +\| [1-9]`, out)
}

func TestGuestsRun(t *testing.T) {
	for part, want := range map[string]string{
		"crowd":      `\| 20 +\| 0 +\| [1-9][\d.]* KiB`,
		"visit":      `token ring +\| [1-9]\d* +\| [1-9]`,
		"guest-race": `cold-parallel +\| token ring +\| [1-9]`,
	} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			assert.Regexp(t, want, output(t, "-rounds=1", "-time=50ms", "-guests=20", "-hold=100ms", "-systems=ring", "-workloads=cold-parallel", part))
		})
	}
}

func TestFloorRuns(t *testing.T) {
	assert.Regexp(t, `\| gRPC stream +\| [1-9].*\| [1-9]`, output(t, "-rounds=1", "-time=50ms", "floor"))
}

func TestEveryWorkloadCatchesALockThatDoesNotExclude(t *testing.T) {
	for _, w := range workloads {
		err := withCluster(t.Context(), broken, shape{size: 3}, func(c *cluster) error {
			require.NoError(t, c.start(0, 3))
			_, err := c.run(Job{Workload: w, Duration: 10 * time.Millisecond}, Options{})
			return err
		})
		assert.ErrorContains(t, err, "exclusion failed", w.Name)
	}
}

func TestWitness(t *testing.T) {
	var w witness
	guestLifetime := func(process int, fence int64) (bool, error) {
		defer w.cells[0].leave()
		return w.cells[0].enter(process, fence)
	}
	for i, step := range []struct {
		process int
		handoff bool
	}{{0, false}, {0, false}, {2, true}, {0, true}} {
		handoff, err := guestLifetime(step.process, int64(i+1))
		require.NoError(t, err)
		assert.Equal(t, step.handoff, handoff, "visit %d", i)
	}
	_, err := guestLifetime(1, 4)
	require.ErrorContains(t, err, "fencing failed")
	assert.EqualValues(t, 4, w.reset())

	_, err = w.cells[0].enter(1, 0)
	require.NoError(t, err)
	job := Job{Workload: contended, Grants: 1}
	_, err = job.loop(noLock{}, 0, job.names(&w, 0, 0), &w)
	assert.ErrorContains(t, err, "process 0 entered while process 1 was inside")
}

func TestFigures(t *testing.T) {
	assert.Equal(t, "1,230,000 (0.5 to 2,000,000)", series{2e6, 0.5, 1234567}.spread(number))
	assert.Equal(t, "2.5 ms", seconds(series{0.004, 0.001, 0.002, 0.003}.median()))
	waits := []time.Duration{time.Second, 2 * time.Second, 3 * time.Second}
	assert.Equal(t, []float64{2, 3}, []float64{percentile(waits, 50), percentile(waits, 99)})
}

func TestBadArgumentsNameTheRemedy(t *testing.T) {
	for arg, want := range map[string]string{
		"sprint":             "floor, guest-race, guest-strain, limits, loss, python, race",
		"-systems=zookeeper": "choose from ring, ra, postgres",
		"-nodes=2":           "from 3 to 64",
		"-leases=1h":         "from 200ms to 30s",
		"-strikes=flood":     "choose from kill, freeze",
		"-rounds=0":          "must be positive",
	} {
		assert.ErrorContains(t, run(t.Context(), []string{arg}, io.Discard, io.Discard), want)
	}
}
