package scenarios

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// recordedLease is the lease of the agents that wrote testdata/datadirs.
const recordedLease = 5 * time.Second

// Each folder of testdata/datadirs has the DataDirs of three agents of the commit in its name, and the last fence that
// they granted. The agents ran at the addresses of the test bed. They were then killed at once, or closed in turn.
//
// Virtual time begins in the year 2000, so only the directories can make fences rise.
func TestTwoOfThreeDataDirsOfEveryReleaseAreEnough(t *testing.T) {
	t.Parallel()
	for recording, lost := range map[string]int{"73a5cd5-killed": 0, "73a5cd5-closed": 1, "beee122-killed": 2, "beee122-closed": 0} {
		t.Run(recording, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				dir := t.TempDir()
				require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "datadirs", recording))))
				text, err := os.ReadFile(filepath.Join(dir, "fence"))
				require.NoError(t, err)
				before, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
				require.NoError(t, err)
				require.Less(t, time.Now().UnixNano(), before)

				specs := w.specs(3)
				blank := specs[lost]
				var nodes []*node
				for _, s := range slices.Delete(specs, lost, lost+1) {
					if nodes != nil {
						w.shut(2*recordedLease, nodes...)
					}
					// The name and the peers' addresses must come from the directory.
					n := w.start(s, func(s *spec) { s.DataDir, s.Name, s.Join = filepath.Join(dir, s.Name), "", nil })
					n.Spec.Name = s.Name
					nodes = append(nodes, n)
				}
				w.shut(recordedLease, nodes...)
				w.settle(lease, nodes...)
				assert.Greater(t, nodes[0].lock("x").Fence(), before)

				// The third node has become a seed once it can take the place of another.
				third := w.start(blank)
				w.settle(lease, nodes[0], nodes[1], third)
				time.Sleep(lease)
				nodes[0].Crash()
				assert.Greater(t, third.lock("x").Fence(), before)
			})
		})
	}
}
