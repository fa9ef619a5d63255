package driver

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/format/store"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
)

// A disk is a DataDir that cannot hang Close. Nothing interrupts a write, so each runs on a goroutine
// that can be left behind.
type disk struct {
	store    *store.Store
	closing  <-chan struct{}
	patience time.Duration
	errHangs error
	hung     bool // A save was left behind, and no other may overtake it.
}

// openDisk returns what the node saved in its previous life, if anything, and takes its name from there.
func (m *Member) openDisk(cfg *Config) (*wire.State, error) {
	if cfg.DataDir == "" {
		return nil, nil
	}
	s, saved, err := store.Open(cfg.DataDir)
	if err != nil {
		return nil, err
	}
	m.disk = &disk{
		store: s, closing: m.closing, patience: max(background.CloseTimeout, cfg.Lease/10),
		errHangs: fmt.Errorf("DataDir %q does not answer, and stays in use until it does: check its disk", cfg.DataDir),
	}
	if saved == nil {
		return nil, nil
	}
	if cfg.Name = cmp.Or(cfg.Name, saved.Name); cfg.Name != saved.Name {
		err := fmt.Errorf("DataDir %q belongs to the node %q, but Name is %q: use that name, or another directory",
			cfg.DataDir, saved.Name, cfg.Name)
		return nil, errors.Join(err, m.closeDisk())
	}
	return saved, nil
}

// Save waits as long as the disk takes (F3), unless the node is closing.
func (d *disk) Save(state wire.State) error {
	if d.hung {
		return d.errHangs
	}
	var err error
	done := background.Go(func() { err = d.store.Save(state) })
	select {
	case <-done:
	case <-d.closing:
		if d.hung = !background.Await(done, d.patience); d.hung {
			return d.errHangs
		}
	}
	return err
}

// closeDisk frees the directory, but never before a write has ended, which could undo the next node's.
func (m *Member) closeDisk() error {
	d := m.disk
	if d == nil {
		return nil
	}
	var err error
	if !background.Await(background.Go(func() { err = d.store.Close() }), d.patience) {
		return d.errHangs
	}
	return err
}
