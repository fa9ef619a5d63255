//go:build unix

package store

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// claim locks the file until release, or the end of the process.
func claim(file *os.File) error {
	err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errInUse
	}
	return os.NewSyscallError("flock", err)
}

// release does not leave it to Close, since a child process shares the lock between fork and exec.
func release(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) }

// absolute is not filepath.Abs, which goes by $PWD: that may lead through a link, which a deploy may move.
func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	here, err := unix.Getwd()
	return filepath.Join(here, path), os.NewSyscallError("getwd", err)
}

func replace(from, to string) error { return os.Rename(from, to) }

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
