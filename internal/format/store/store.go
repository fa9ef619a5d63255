// Package store keeps a node's wire.State in its DataDir. After a crash at any instant, the directory holds either the
// last state that Save confirmed or the one that Save was writing.
package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/peerlock/peerlock/internal/wire"
)

const (
	stateFile = "peerlock.state"
	tempFile  = "peerlock.state.new"
	lockFile  = "peerlock.lock"
)

var errInUse = errors.New("another node is using it: give each node a directory of its own")

// A Store is an open DataDir. It is safe for concurrent use.
type Store struct {
	dir string

	mu     sync.Mutex
	lock   *os.File // It is nil while the directory is not locked.
	closed bool
}

// Open locks dir, and creates it if necessary. It returns the state that is saved there, or nil. It never changes a
// state file that it cannot read.
func Open(dir string) (*Store, *wire.State, error) {
	s := &Store{dir: dir}
	state, err := s.open()
	if err != nil {
		_ = s.Close()
		return nil, nil, fmt.Errorf("DataDir %q: %w", dir, err)
	}
	return s, state, nil
}

func (s *Store) open() (state *wire.State, err error) {
	if s.dir, err = absolute(s.dir); err != nil { // The program may change its working directory.
		return nil, err
	}
	return s.lockAndRead()
}

// lockAndRead locks the directory, which it creates if need be, and returns the state there, or nil.
func (s *Store) lockAndRead() (state *wire.State, err error) {
	if err := makeDir(s.dir); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(s.path(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lockExclusive(lock); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	s.lock = lock
	// The previous process may have died between its rename and its sync. The state must be durable before it is used.
	if err := syncDir(s.dir); err != nil {
		return nil, err
	}
	file, err := os.Open(s.path(stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	return decode(data)
}

// makeDir creates dir and its parents, durably.
func makeDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncDir(parent)
}

// Save replaces the saved state, and returns nil only once the new one is on disk.
func (s *Store) Save(state wire.State) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.save(state); err != nil {
		return fmt.Errorf("DataDir %q: %w", s.dir, err)
	}
	return nil
}

func (s *Store) save(state wire.State) error {
	if s.closed {
		return fs.ErrClosed
	}
	if err := s.relock(state.Name); err != nil {
		return err
	}
	data := encode(state)
	if _, err := decode(data); err != nil {
		return fmt.Errorf("refusing to save a state that could not be read back: %w", errors.Unwrap(err))
	}
	for _, step := range s.steps(data) {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Check returns an error if the directory no longer has its lock or its state, as when it has been deleted.
// The next Save puts them back.
func (s *Store) Check() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.checkLock()
	if err == nil {
		_, err = os.Stat(s.path(stateFile))
	}
	if err != nil {
		return fmt.Errorf("DataDir %q has lost its files while in use: %w", s.dir, err)
	}
	return nil
}

// checkLock returns an error unless the file that is locked is still the directory's lock file.
func (s *Store) checkLock() error {
	named, err := os.Stat(s.path(lockFile))
	if err != nil {
		return err
	}
	if locked, err := s.lock.Stat(); err != nil || !os.SameFile(named, locked) {
		return fmt.Errorf("%s has been replaced", lockFile)
	}
	return nil
}

// relock locks the directory again if it has been deleted or replaced. It leaves another node's state alone.
func (s *Store) relock(name string) error {
	if s.checkLock() == nil {
		return nil
	}
	_ = s.unlock() // That file is no longer the directory's.
	found, err := s.lockAndRead()
	if err == nil && found != nil && found.Name != name {
		err = fmt.Errorf("it now belongs to the node %q: give each node a directory of its own", found.Name)
	}
	if err != nil {
		return errors.Join(err, s.unlock())
	}
	return nil
}

// steps lists the steps of a save, so that tests can crash between any two of them.
func (s *Store) steps(data []byte) []func() error {
	return []func() error{
		func() error { return writeSynced(s.path(tempFile), data) },
		func() error { return replace(s.path(tempFile), s.path(stateFile)) },
		func() error { return syncDir(s.dir) },
	}
}

func writeSynced(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Close unlocks the directory. It is safe to call twice.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return s.unlock()
}

func (s *Store) unlock() error {
	if s.lock == nil {
		return nil
	}
	lock := s.lock
	s.lock = nil
	unlockFile(lock)
	return lock.Close()
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }
