package sim

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/testkit/race"
)

const sample = 2000

// scaled cuts a count under the race detector, which makes a history far slower and has nothing to find in one.
func scaled(count uint64) uint64 {
	if race.Enabled {
		return count / 20
	}
	return count
}

var (
	histories = flag.Uint64("histories", scaled(sample), "how many histories TestHistories runs")
	first     = flag.Uint64("first", 0, "the seed of the first one")
	failures  = flag.Int64("failures", 1, "how many failures to report before stopping")
	property  = flag.String("property", "", "report only the histories that break this property")
	only      = flag.String("story", "", "run only those of the histories that have this story")
	replay    = flag.Int64("seed", -1, "the history that TestReplay prints")
)

func TestHistories(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // The heap is tiny, and collecting it took a third of the time.
	hits := algo.Marks{}
	runHistories(t, *first, *histories, hits)
	if *histories < sample || *only != "" {
		return
	}
	// The rarest branches are reached about once in a sample, and any change to the simulator picks other histories.
	branches := markedBranches(t)
	missed := func(branch string) bool { return hits[branch] == 0 }
	for more := uint64(0); more < 5*sample && !t.Failed() && slices.ContainsFunc(branches, missed); more += sample / 4 {
		runHistories(t, *first+*histories+more, sample/4, hits)
	}
	if t.Failed() {
		return
	}
	for _, branch := range branches {
		t.Logf("%10d %s", hits[branch], branch)
		assert.NotZero(t, hits[branch], "no history reached %q", branch)
	}
}

// runHistories runs count histories on all cores, and adds the branches that they reach to hits.
func runHistories(t *testing.T, first, count uint64, hits algo.Marks) {
	var next atomic.Uint64
	var failed atomic.Int64
	var workers sync.WaitGroup
	marks := make([]algo.Marks, runtime.GOMAXPROCS(0))
	for i := range marks {
		marks[i] = algo.Marks{}
		workers.Go(func() {
			for n := next.Add(1); n <= count && failed.Load() < *failures; n = next.Add(1) {
				seed := first + n - 1
				if violation := Run(seed, Options{Marks: marks[i], Story: *only}); violation != nil && strings.HasPrefix(violation.Property, *property) {
					failed.Add(1)
					t.Errorf("broken property: %v\nreplay: go test ./internal/harness/sim -run Replay -v -seed %d -story %q", violation, seed, *only)
				}
			}
		})
	}
	workers.Wait()
	for _, m := range marks {
		for branch, count := range m {
			hits[branch] += count
		}
	}
}

// markedBranches finds every call of Marks.Hit in the source, so that none can be left out of the count.
func markedBranches(t *testing.T) []string {
	call := regexp.MustCompile(`(?i)marks\.Hit\("([^"]+)"\)`)
	found := map[string]bool{}
	require.NoError(t, filepath.WalkDir(filepath.Join("..", "..", ".."), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, match := range call.FindAllSubmatch(source, -1) {
			found[string(match[1])] = true
		}
		return err
	}))
	require.NotEmpty(t, found)
	return slices.Sorted(maps.Keys(found))
}

func TestTargetedStories(t *testing.T) {
	for _, s := range targetedStories {
		for seed := range scaled(60) {
			require.Nil(t, Run(seed, Options{Story: s.name}), "replay with -story %q -seed %d", s.name, seed)
		}
	}
}

func TestReplay(t *testing.T) {
	if *replay < 0 {
		t.Skip("give -seed to print a history")
	}
	require.Nil(t, Run(uint64(*replay), Options{Log: os.Stdout, Story: *only}))
}

func TestOneSeedGivesOneHistory(t *testing.T) {
	for seed := range scaled(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var once, again bytes.Buffer
			_ = Run(seed, Options{Log: &once})
			_ = Run(seed, Options{Log: &again, Marks: algo.Marks{}})
			require.NotZero(t, once.Len())
			require.Equal(t, once.String(), again.String())
		})
	}
}
