package explore_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/harness/explore"
	"github.com/peerlock/peerlock/internal/testkit/race"
	"github.com/peerlock/peerlock/ricartagrawala"
	"github.com/peerlock/peerlock/tokenring"
)

var big = flag.Bool("big", false, "also explore the cases that take a minute")

func TestRicartAgrawala(t *testing.T) {
	exploreAll(t, "ricartagrawala", explore.Algorithm{
		New: func(cfg algo.Config) algo.Algorithm { return ricartagrawala.New(cfg) },
	}, witnessTopics())
}

func TestTokenRing(t *testing.T) {
	exploreAll(t, "tokenring", explore.Algorithm{
		New: func(cfg algo.Config) algo.Algorithm {
			// All but b say that they have queues, so that some streaks go on and some end.
			cfg.Queued = func(string) bool { return cfg.Members[cfg.Self] != "b" }
			return tokenring.New(cfg)
		},
		Ring: true,
		Home: isHome,
	}, slices.Concat(topics, ringTopics))
}

func exploreAll(t *testing.T, pkg string, a explore.Algorithm, topics []topic) {
	t.Parallel()
	e := explore.New(a)
	ran, total := 0, 0
	for _, topic := range topics {
		t.Run(topic.name, func(t *testing.T) {
			cases := topic.small
			if *big {
				cases = slices.Concat(cases, topic.big)
			} else if race.Enabled { // The detector makes a case far slower, and has nothing to find in one.
				cases = cases[:min(len(cases), 1)]
			}
			for _, c := range cases {
				sum := 0
				for _, seated := range seatings(c) {
					worlds, err := e.Explore(seated)
					require.NoError(t, err)
					sum += worlds
				}
				t.Logf("%9d worlds: %+v", sum, c)
				total += sum
			}
			ran++
		})
	}
	t.Logf("%d worlds in all", total)
	if ran == len(topics) && !race.Enabled {
		for _, branch := range rareBranches(t, pkg) {
			assert.Contains(t, e.Marks(), branch, "no case reaches this branch")
		}
	}
}

// seatings returns c with its scripts moved round the ring in every way, so that each of them gets its
// turn at the home, at the front of the order, and on the member that joins or is dropped.
func seatings(c explore.Case) (cases []explore.Case) {
	seen := map[string]bool{}
	for range c.Scripts {
		c.Scripts = slices.Concat(c.Scripts[1:], c.Scripts[:1])
		if key := strings.Join(c.Scripts, ","); !seen[key] {
			seen[key], cases = true, append(cases, c)
		}
	}
	return cases
}

// rareBranches returns the marks in the source of a package.
func rareBranches(t *testing.T, pkg string) (branches []string) {
	files, err := filepath.Glob(filepath.Join("..", "..", "..", pkg, "*.go"))
	require.NoError(t, err)
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(`marks\.Hit\("(.*)"\)`).FindAllSubmatch(source, -1) {
			branches = append(branches, string(match[1]))
		}
	}
	require.NotEmpty(t, branches)
	return branches
}
