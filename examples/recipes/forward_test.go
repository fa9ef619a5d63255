package recipes

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex/mutextest"
)

func TestFollowersForwardToTheLeader(t *testing.T) {
	cluster := mutextest.New(t, 3)
	var servers []*httptest.Server
	for i := range 3 {
		s := httptest.NewUnstartedServer(nil)
		s.Config.Handler = atTheLeader(t.Context(), cluster.Node(i), s.Listener.Addr().String(),
			http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprintf(w, "node%d %s", i, r.URL) }))
		s.Start()
		defer s.Close()
		servers = append(servers, s)
	}
	get := func(t require.TestingT, i int) string {
		response, err := servers[i].Client().Get(servers[i].URL + "/orders?id=7")
		require.NoError(t, err)
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return string(body)
	}
	allReachTheLeader := func(nodes ...int) (leader string) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			var err error
			leader, err = cluster.Node(nodes[0]).Leader(t.Context(), "writer")
			require.NoError(c, err)
			for _, i := range nodes {
				require.Equal(c, leader+" /orders?id=7", get(c, i))
			}
		}, 30*time.Second, 10*time.Millisecond)
		return leader
	}
	first := int(allReachTheLeader(0, 1, 2)[len("node")] - '0')
	require.NoError(t, cluster.Node(first).Close())
	require.NotEqual(t, fmt.Sprint("node", first), allReachTheLeader((first+1)%3, (first+2)%3))
	require.Equal(t, "no leader; try again\n", get(t, first))
}

func TestShardsAreSpreadEvenly(t *testing.T) {
	onBothAlgorithms(t, func(t *testing.T, cluster *mutextest.Cluster) {
		var running [3]atomic.Int32
		for i := range running {
			go func() {
				_ = consumeShards(t.Context(), cluster.Node(i), func(ctx context.Context, _ int) error {
					running[i].Add(1)
					defer running[i].Add(-1)
					<-ctx.Done()
					return nil
				})
			}()
		}
		time.Sleep(time.Second)
		synctest.Wait()
		require.ElementsMatch(t, []int32{22, 21, 21}, []int32{running[0].Load(), running[1].Load(), running[2].Load()})
	})
}
