//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"
)

func servePostgres(s *servers) error {
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		const nobody = 65534
		s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(s.dir, nobody, nobody); err != nil {
			return err
		}
	}
	installed, err := filepath.EvalSymlinks(s.program)
	if err != nil {
		return err
	}
	initdb := filepath.Join(filepath.Dir(installed), "initdb")
	if out, err := s.command(initdb, "-D", "data", "-U", "bench", "-A", "trust", "--no-sync", "--no-locale").CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	addrs, err := freeAddrs(1)
	if err != nil {
		return err
	}
	return s.start(addrs[0], "-D", "data", "-h", "127.0.0.1", "-p", port(addrs[0]), "-k", "", "-N", "300")
}

// postgres is a connection string. An advisory lock belongs to a session, so each locker has its own.
type postgres string

func connectPostgres(setup Setup) (connection, error) {
	url := "postgres://bench@" + setup.Addrs[0] + "/postgres?sslmode=disable"
	return postgres(url), awaitServer(func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	})
}

func (p postgres) locker(ctx context.Context, _ Options) (locker, error) {
	conn, err := pgx.Connect(ctx, string(p))
	return &postgresLocker{conn: conn}, err
}

// postgresLocker leaves pgx to prepare its two statements, so each costs one round trip.
type postgresLocker struct {
	conn *pgx.Conn
	key  int64
}

func (l *postgresLocker) lock(ctx context.Context, name string) (int64, error) {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	l.key = int64(hash.Sum64())
	_, err := l.conn.Exec(ctx, "select pg_advisory_lock($1)", l.key)
	return 0, err
}

func (l *postgresLocker) unlock(ctx context.Context) error {
	var held bool
	if err := l.conn.QueryRow(ctx, "select pg_advisory_unlock($1)", l.key).Scan(&held); err != nil || held {
		return err
	}
	return errors.New("the advisory lock was not held")
}

func (l *postgresLocker) close() { _ = l.conn.Close(context.Background()) }
