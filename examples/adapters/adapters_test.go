package adapters

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyserver/certmagic"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tus/tusd/v2/pkg/filestore"
	"github.com/tus/tusd/v2/pkg/handler"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/mutex/mutextest"
)

// An issuer signs certificates itself, slowly, and counts them.
type issuer struct{ issued atomic.Int32 }

func (*issuer) IssuerKey() string { return "test" }

func (i *issuer) Issue(_ context.Context, request *x509.CertificateRequest) (*certmagic.IssuedCertificate, error) {
	i.issued.Add(1)
	time.Sleep(100 * time.Millisecond)
	template := &x509.Certificate{DNSNames: request.DNSNames, NotBefore: time.Now(), NotAfter: time.Now().Add(24 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, request.PublicKey, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	return &certmagic.IssuedCertificate{Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})}, err
}

// unlockable is a storage whose own locks must not be used.
type unlockable struct{ certmagic.Storage }

func (unlockable) Lock(context.Context, string) error { return os.ErrInvalid }

func TestThreeServersObtainOneCertificate(t *testing.T) {
	cluster, files, ca := mutextest.New(t, 3), unlockable{&certmagic.FileStorage{Path: t.TempDir()}}, new(issuer)
	var servers sync.WaitGroup
	for i := range 3 {
		var config *certmagic.Config
		cache := certmagic.NewCache(certmagic.CacheOptions{
			GetConfigForCert: func(certmagic.Certificate) (*certmagic.Config, error) { return config, nil }, Logger: zap.NewNop(),
		})
		defer cache.Stop()
		config = certmagic.New(cache, certmagic.Config{
			Storage: certStorage{files, cluster.Node(i)}, Issuers: []certmagic.Issuer{ca}, Logger: zap.NewNop(),
		})
		servers.Go(func() { assert.NoError(t, config.ObtainCertSync(t.Context(), "shop.test")) })
	}
	servers.Wait()
	require.EqualValues(t, 1, ca.issued.Load())
}

func TestAStalledUploadIsResumedOnAnotherServer(t *testing.T) {
	cluster, dir := mutextest.New(t, 3), t.TempDir()
	var urls []string
	for i := range 2 {
		composer := handler.NewStoreComposer()
		filestore.New(dir).UseIn(composer)
		composer.UseLocker(uploadLocker{cluster.Node(i)})
		h, err := handler.NewHandler(handler.Config{StoreComposer: composer, BasePath: "/files/"})
		require.NoError(t, err)
		server := httptest.NewServer(http.StripPrefix("/files", h))
		defer server.Close()
		urls = append(urls, server.URL+"/files/")
	}
	send := func(method, url string, body io.Reader, header, value string) (int, http.Header) {
		request, _ := http.NewRequestWithContext(t.Context(), method, url, body)
		request.Header.Set("Tus-Resumable", "1.0.0")
		request.Header.Set(header, value)
		if body != nil {
			request.Header.Set("Content-Type", "application/offset+octet-stream")
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, nil
		}
		_ = response.Body.Close()
		return response.StatusCode, response.Header
	}
	status, header := send("POST", urls[0], nil, "Upload-Length", "10")
	require.Equal(t, http.StatusCreated, status)
	id := strings.TrimPrefix(header.Get("Location"), urls[0])
	stored := func() string {
		data, _ := os.ReadFile(filepath.Join(dir, id))
		return string(data)
	}

	stalled, feed := io.Pipe()
	defer func() { _ = feed.Close() }()
	go send("PATCH", urls[0]+id, io.MultiReader(strings.NewReader("hello"), stalled), "Upload-Offset", "0")
	require.Eventually(t, func() bool { return stored() == "hello" }, 30*time.Second, time.Millisecond)
	holder, err := cluster.Node(2).Leader(t.Context(), "tusd/"+id)
	require.NoError(t, err)
	require.Equal(t, "node0", holder)

	status, _ = send("PATCH", urls[1]+id, strings.NewReader("world"), "Upload-Offset", "5")
	require.Equal(t, http.StatusNoContent, status)
	require.Equal(t, "helloworld", stored())
}
