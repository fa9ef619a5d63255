package adapters

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tus/tusd/v2/pkg/filestore"
	"github.com/tus/tusd/v2/pkg/handler"

	"github.com/peerlock/peerlock/mutex/mutextest"
)

func TestUploads(t *testing.T) {
	cluster, dir := mutextest.New(t, 3), t.TempDir()
	serve := func(node int, lockTimeout time.Duration) string {
		composer := handler.NewStoreComposer()
		filestore.New(dir).UseIn(composer)
		composer.UseLocker(uploadLocker{cluster.Node(node)})
		h, err := handler.NewHandler(handler.Config{
			StoreComposer: composer, BasePath: "/files/", AcquireLockTimeout: lockTimeout, NetworkTimeout: time.Hour,
		})
		require.NoError(t, err)
		server := httptest.NewServer(http.StripPrefix("/files", h))
		t.Cleanup(server.Close)
		return server.URL + "/files/"
	}
	first, second, impatient := serve(0, time.Minute), serve(1, time.Minute), serve(1, 50*time.Millisecond)
	create := func(t *testing.T) (id string) {
		response := send(t, "POST", first, nil, "Upload-Length", "10")
		require.Equal(t, http.StatusCreated, response.status)
		return strings.TrimPrefix(response.location, first)
	}
	stored := func(id string) string {
		data, _ := os.ReadFile(filepath.Join(dir, id))
		return string(data)
	}
	// stall sends half of an upload to the first server, and keeps the request open.
	stall := func(t *testing.T, id string) <-chan response {
		rest, feed := io.Pipe()
		t.Cleanup(func() { _ = feed.Close() })
		result := make(chan response, 1)
		go func() {
			result <- send(t, "PATCH", first+id, io.MultiReader(strings.NewReader("hello"), rest), "Upload-Offset", "0")
		}()
		require.Eventually(t, func() bool { return stored(id) == "hello" }, 30*time.Second, time.Millisecond)
		return result
	}

	t.Run("a stalled upload is resumed on another server", func(t *testing.T) {
		id := create(t)
		stall(t, id)
		holder, err := cluster.Node(2).Leader(t.Context(), "tusd/"+id)
		require.NoError(t, err)
		require.Equal(t, "node0", holder)

		require.Equal(t, http.StatusNoContent, send(t, "PATCH", second+id, strings.NewReader("world"), "Upload-Offset", "5").status)
		require.Equal(t, "helloworld", stored(id))
	})

	t.Run("a wait that is too long gets tusd's own error", func(t *testing.T) {
		id := create(t)
		hold, err := cluster.Node(2).Lock(t.Context(), "tusd/"+id)
		require.NoError(t, err)
		defer hold.Unlock()
		require.Contains(t, send(t, "PATCH", impatient+id, strings.NewReader("hello"), "Upload-Offset", "0").body, handler.ErrLockTimeout.ErrorCode)
		require.Empty(t, stored(id))
	})

	t.Run("a lost hold interrupts the upload", func(t *testing.T) {
		result := stall(t, create(t))
		cluster.Crash(0)
		select {
		case response := <-result:
			require.Contains(t, response.body, handler.ErrUploadInterrupted.ErrorCode)
		case <-time.After(30 * time.Second):
			t.Fatal("the upload goes on")
		}
	})
}

type response struct {
	status         int
	location, body string // body has the error if the request failed.
}

func send(t *testing.T, method, url string, body io.Reader, header, value string) response {
	request, _ := http.NewRequestWithContext(t.Context(), method, url, body)
	request.Header.Set("Tus-Resumable", "1.0.0")
	request.Header.Set(header, value)
	if body != nil {
		request.Header.Set("Content-Type", "application/offset+octet-stream")
	}
	got, err := http.DefaultClient.Do(request)
	if err != nil {
		return response{body: err.Error()}
	}
	defer got.Body.Close()
	text, _ := io.ReadAll(got.Body)
	return response{got.StatusCode, got.Header.Get("Location"), string(text)}
}
