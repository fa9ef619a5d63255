package migrating

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

func TestThePageShowsThisCode(t *testing.T) {
	text := map[string]string{}
	for _, path := range []string{"../../docs/migrating.md", "bill.go", "phases.go"} {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		text[path] = strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	code := text["bill.go"] + text["phases.go"] + addFenceColumn + ";\n" + updateBalance + ";"
	blocks := regexp.MustCompile("(?s)```\\w*\n(.*?)\n```").FindAllStringSubmatch(text["../../docs/migrating.md"], -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		assert.True(t, strings.Contains(code, block[1]), "this is not in the package:\n%s", block[1])
	}
}

func TestBillAfterLimitsTheWaitAndNotTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 3)
		require.NoError(t, billAfter(t.Context(), cluster.Node(0), func(ctx context.Context) error {
			start := time.Now()
			err := billAfter(t.Context(), cluster.Node(1), nil)
			require.ErrorIs(t, err, mutex.ErrLocked)
			require.ErrorContains(t, err, `billing is running on "node0"`)
			require.Equal(t, 5*time.Second, time.Since(start))
			time.Sleep(time.Second)
			return ctx.Err()
		}))
	})
}
