package adapters

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/certmagic"
	"github.com/mholt/acmez/v3/acme"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

const (
	domain    = "shop.test"
	issueLock = certPrefix + "issue_cert_" + domain
	slow      = 10 * time.Second // slow is the time that the issuer takes to answer.
	day       = 24 * time.Hour
)

// An issuer signs certificates itself, and counts its calls. It uses no network.
type issuer struct {
	down            atomic.Bool // down makes orders fail at once.
	orders, updates atomic.Int32
}

func (*issuer) IssuerKey() string { return "test" }

func (i *issuer) Issue(_ context.Context, request *x509.CertificateRequest) (*certmagic.IssuedCertificate, error) {
	i.orders.Add(1)
	if i.down.Load() {
		return nil, errors.New("the issuer is down")
	}
	time.Sleep(slow)
	template := &x509.Certificate{DNSNames: request.DNSNames, NotBefore: time.Now(), NotAfter: time.Now().Add(90 * day)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, request.PublicKey, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	return &certmagic.IssuedCertificate{
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		Metadata:    acme.Certificate{RenewalInfo: renewalInfo()},
	}, err
}

func (i *issuer) GetRenewalInfo(context.Context, certmagic.Certificate) (acme.RenewalInfo, error) {
	i.updates.Add(1)
	time.Sleep(slow)
	return *renewalInfo(), nil
}

// renewalInfo has no RetryAfter, so certmagic updates it whenever it loads the certificate.
func renewalInfo() *acme.RenewalInfo {
	info := &acme.RenewalInfo{UniqueIdentifier: "shop", SelectedTime: time.Now().Add(60 * day)}
	info.SuggestedWindow.Start, info.SuggestedWindow.End = time.Now().Add(60*day), time.Now().Add(61*day)
	return info
}

// dataOnly is a storage whose own locks must not be used.
type dataOnly struct{ certmagic.Storage }

func (dataOnly) Lock(context.Context, string) error { return os.ErrInvalid }

// A site is three servers that share a directory and an issuer.
type site struct {
	*mutextest.Cluster
	issuer
	files    certmagic.Storage
	storages [3]*certStorage
}

func onSite(t *testing.T, test func(*testing.T, *site)) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{Cluster: mutextest.New(t, 3), files: dataOnly{&certmagic.FileStorage{Path: t.TempDir()}}}
		for i := range s.storages {
			s.storages[i] = &certStorage{Storage: s.files, node: s.Node(i)}
		}
		test(t, s)
	})
}

// config returns a new configuration on server i, with an empty cache.
func (s *site) config(t *testing.T, i int) (config *certmagic.Config) {
	cache := certmagic.NewCache(certmagic.CacheOptions{
		GetConfigForCert: func(certmagic.Certificate) (*certmagic.Config, error) { return config, nil }, Logger: zap.NewNop(),
	})
	t.Cleanup(cache.Stop)
	return certmagic.New(cache, certmagic.Config{
		Storage: s.storages[i], Issuers: []certmagic.Issuer{&s.issuer}, Logger: zap.NewNop(),
		OCSP: certmagic.OCSPConfig{DisableStapling: true},
	})
}

// bounded returns a context that ends a call which would wait for ever.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestThreeServersObtainOneCertificate(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		var callers sync.WaitGroup
		for i := range 6 {
			callers.Go(func() { assert.NoError(t, s.config(t, i%3).ObtainCertSync(bounded(t), domain)) })
		}
		callers.Wait()
		require.EqualValues(t, 1, s.orders.Load())
	})
}

// Certmagic calls TryLock here. With Lock alone, it would wait for the first update and then make another.
func TestAServerSkipsAnUpdateThatAnotherIsMaking(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		manage := func(i int) { assert.NoError(t, s.config(t, i).ManageSync(bounded(t), []string{domain})) }
		require.NoError(t, s.config(t, 0).ObtainCertSync(bounded(t), domain))
		var first sync.WaitGroup
		first.Go(func() { manage(0) })
		time.Sleep(time.Second)
		require.EqualValues(t, 1, s.updates.Load())

		start := time.Now()
		manage(0)
		manage(1)
		require.Less(t, time.Since(start), time.Second)
		require.EqualValues(t, 1, s.updates.Load())

		first.Wait()
		manage(1)
		require.EqualValues(t, 2, s.updates.Load(), "the name must be free again")
	})
}

func TestATryWithoutAQuorumIsAnError(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		s.Cut(0)
		time.Sleep(5 * time.Second)
		ok, err := s.storages[0].TryLock(bounded(t), "ari")
		require.ErrorIs(t, err, mutex.ErrNoQuorum)
		require.False(t, ok)
	})
}

// loseDuringRetries makes server 0 lose its hold after a failed order. Certmagic tries again a minute after that order.
func loseDuringRetries(ctx context.Context, t *testing.T, s *site) <-chan error {
	s.down.Store(true)
	result := make(chan error, 1)
	go func() { result <- s.config(t, 0).ObtainCertAsync(ctx, domain) }()
	time.Sleep(time.Second)
	require.EqualValues(t, 1, s.orders.Load())
	s.down.Store(false)
	s.Cut(0)
	time.Sleep(10 * time.Second)
	s.Heal()
	return result
}

// Certmagic calls RenewLockLease here. Without it, server 0 would order while server 1 does.
func TestARetryWaitsForALockThatWasLost(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		retried := loseDuringRetries(bounded(t), t, s)
		time.Sleep(45 * time.Second)
		require.NoError(t, s.config(t, 1).ObtainCertSync(bounded(t), domain))
		require.NoError(t, <-retried)
		require.EqualValues(t, 2, s.orders.Load(), "one order fails, and one succeeds")
		_, err := s.Node(2).TryLock(t.Context(), issueLock)
		require.NoError(t, err)
	})
}

func TestARetryThatGivesUpLeavesTheNameToTheNextCaller(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		ctx, giveUp := context.WithCancel(bounded(t))
		defer giveUp()
		retried := loseDuringRetries(ctx, t, s)
		other, err := s.Node(1).Lock(bounded(t), issueLock)
		require.NoError(t, err)
		next := make(chan error, 1)
		go func() { next <- s.config(t, 0).ObtainCertSync(bounded(t), domain) }()
		time.Sleep(time.Minute) // Both callers on server 0 are waiting.

		require.NoError(t, ctx.Err())
		giveUp()
		require.ErrorIs(t, <-retried, context.Canceled)
		require.NoError(t, other.Unlock())
		time.Sleep(slow / 2)
		holder, err := s.Node(2).Leader(t.Context(), issueLock)
		require.NoError(t, err)
		require.Equal(t, "node0", holder)
		require.NoError(t, <-next)
		require.EqualValues(t, 2, s.orders.Load())
	})
}
