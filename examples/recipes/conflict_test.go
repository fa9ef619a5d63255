package recipes

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

func TestASecondRequestForAnOrderIsToldWhoHasIt(t *testing.T) {
	onBothAlgorithms(t, func(t *testing.T, cluster *mutextest.Cluster) {
		post := func(node int) *httptest.ResponseRecorder {
			response, request := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
			request.SetPathValue("order", "7")
			shipOrder(cluster.Node(node), func(ctx context.Context, _ string) error {
				time.Sleep(time.Second)
				return ctx.Err()
			})(response, request)
			return response
		}
		first := make(chan int)
		go func() { first <- post(0).Code }()
		time.Sleep(100 * time.Millisecond)

		second := post(1)
		require.Equal(t, http.StatusConflict, second.Code)
		var holder mutex.Claim
		require.NoError(t, json.Unmarshal(second.Body.Bytes(), &holder))
		require.Equal(t, "node0", holder.Node)
		require.Equal(t, "shipping", holder.Note)
		require.Equal(t, http.StatusOK, <-first)

		cluster.Cut(1)
		time.Sleep(2 * time.Second)
		require.Equal(t, http.StatusServiceUnavailable, post(1).Code)
	})
}
