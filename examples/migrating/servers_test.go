//go:build unix

package migrating

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// patience bounds each wait for something that must happen.
const patience = 30 * time.Second

// A server is a real server on loopback, which runs until the test that started it ends.
type server struct {
	program string
	addr    string // addr is empty if the program is not installed.
	dir     string
	user    *syscall.Credential // user is nil for the test's own user.
}

// startServer starts a program if it is installed, and does not wait for it to listen.
func startServer(t *testing.T, program string, arguments func(s *server, port string) []string) *server {
	s := &server{program: program}
	if _, err := exec.LookPath(program); err != nil {
		return s
	}
	dir, err := os.MkdirTemp("", program) // Another user could not enter t.TempDir.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s.dir, s.addr = dir, freeAddr(t)
	_, port, _ := net.SplitHostPort(s.addr)

	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd := s.command(t, program, arguments(s, port)...)
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the log of %s ends:\n%s", program, text[max(0, len(text)-1000):])
		}
	})
	return s
}

func (s *server) command(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.user}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func freeAddr(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// await returns once the server listens. It skips the test if the server is not installed, unless REQUIRE_SERVERS is 1.
func (s *server) await(t *testing.T) {
	if s.addr == "" {
		require.NotEqual(t, "1", os.Getenv("REQUIRE_SERVERS"), "%s is not on the PATH: install it, or unset REQUIRE_SERVERS", s.program)
		t.Skipf("%s is not on the PATH", s.program)
	}
	eventually(t, func() error {
		conn, err := net.Dial("tcp", s.addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := try(); err != nil; err = try() {
		require.True(t, time.Now().Before(deadline), "still failing: %v", err)
		time.Sleep(5 * time.Millisecond)
	}
}

type redisServer struct{ *server }

func startRedis(t *testing.T) redisServer {
	return redisServer{startServer(t, "redis-server", func(_ *server, port string) []string {
		return []string{"--bind", "127.0.0.1", "--port", port, "--save", ""}
	})}
}

func (s redisServer) connect(t *testing.T) *redis.Client {
	s.await(t)
	client := redis.NewClient(&redis.Options{Addr: s.addr})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

type etcdServer struct{ *server }

func startEtcd(t *testing.T) etcdServer {
	return etcdServer{startServer(t, "etcd", func(s *server, _ string) []string {
		client, peer := "http://"+s.addr, "http://"+freeAddr(t)
		return []string{
			"--listen-client-urls", client, "--advertise-client-urls", client,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
		}
	})}
}

func (s etcdServer) connect(t *testing.T) *etcd.Client {
	s.await(t)
	client, err := etcd.New(etcd.Config{Endpoints: []string{s.addr}, Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

type postgresServer struct{ *server }

func startPostgres(t *testing.T) postgresServer {
	return postgresServer{startServer(t, "postgres", func(s *server, port string) []string {
		if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
			const nobody = 65534
			s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
			require.NoError(t, os.Chown(s.dir, nobody, nobody))
		}
		out, err := s.command(t, "initdb", "-D", "data", "-U", "test", "-A", "trust", "--no-sync", "--no-locale").CombinedOutput()
		require.NoError(t, err, "initdb: %s", out)
		return []string{"-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"}
	})}
}

func (s postgresServer) url() string {
	return "postgres://test@" + s.addr + "/postgres?sslmode=disable"
}

func (s postgresServer) connect(t *testing.T) (conn *pgx.Conn) {
	s.await(t)
	eventually(t, func() (err error) {
		conn, err = pgx.Connect(t.Context(), s.url())
		return err
	})
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}
