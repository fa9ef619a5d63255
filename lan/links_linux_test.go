package lan

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/netns"
)

var links = flag.Duration("links", 0, "measure idle traffic for this long, and which lease suits which link")

var leases = []time.Duration{2 * time.Second, 5 * time.Second, 20 * time.Second}

func measuring(t *testing.T) {
	if *links == 0 {
		t.Skip("it takes minutes: give -links 5m")
	}
	t.Parallel()
}

func TestLinksCarryLittleWhileIdle(t *testing.T) {
	measuring(t)
	for _, lease := range leases {
		t.Run(lease.String(), func(t *testing.T) {
			t.Parallel()
			all := threePrograms(t, netns.New(t, ""), "10.0.0.%d/24", spec{Site: "site-7", Lease: lease})
			start(all...)
			require.NoError(t, awaitCluster(timeout, all...))
			time.Sleep(10 * time.Second)
			var before []int64
			for _, p := range all {
				before = append(before, p.Sent())
			}
			time.Sleep(*links)
			var most float64
			for i, p := range all {
				most = max(most, float64(p.Sent()-before[i])/1e6*24/links.Hours())
				assert.Zero(t, p.command("").Lost, "with no limit on the link, so the machine is too busy to measure")
			}
			t.Logf("lease %v: the busiest node sends %.0f MB a day", lease, most)
			if lease == 20*time.Second {
				assert.LessOrEqual(t, most, 45.0)
			}
		})
	}
}

// A lease suits a link if three nodes form a cluster on it, and two of them keep their holds through a minute
// of rest and the crash and return of the third.
func TestLinksThatAreNarrow(t *testing.T) {
	measuring(t)
	needs := map[time.Duration]int{leases[0]: 300, leases[1]: 100, leases[2]: 50} // The manual promises these rates, in kbit/s.
	for _, kbit := range []int{300, 200, 100, 50, 30} {
		for _, lease := range leases {
			t.Run(fmt.Sprintf("%dkbit/%v", kbit, lease), func(t *testing.T) {
				t.Parallel()
				all := threePrograms(t, netns.New(t, fmt.Sprint(kbit, "kbit")), "10.0.0.%d/24", spec{Site: "site-7", Lease: lease})
				suits, summary := tryLink(all)
				t.Logf("%d kbit/s, lease %v: %s", kbit, lease, summary)
				assert.True(t, suits || kbit < needs[lease])
			})
		}
	}
}

func tryLink(all []*program) (suits bool, summary string) {
	const limit = 2 * time.Minute
	lost := func() int64 { return all[0].command("").Lost + all[1].command("").Lost }
	began := time.Now()
	start(all...)
	if awaitCluster(limit, all...) != nil {
		return false, "no cluster"
	}
	formed := time.Since(began)
	time.Sleep(time.Minute)
	resting := lost()
	all[2].kill()
	began = time.Now()
	start(all[2])
	back := awaitCluster(limit, all...) == nil
	returned := time.Since(began)
	time.Sleep(all[0].Lease)
	total := lost()
	return back && total == 0, fmt.Sprintf("formed in %.0f s and lost %d holds; after the crash, all three back: %v in %.0f s, and lost %d",
		formed.Seconds(), resting, back, returned.Seconds(), total-resting)
}
