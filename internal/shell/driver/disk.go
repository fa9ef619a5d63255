package driver

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/peerlock/peerlock/internal/format/store"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/membership"
)

// A disk writes to a DataDir on a goroutine of its own, so that a slow disk holds up no heartbeat. Nothing can
// interrupt a write, so Close may have to leave that goroutine behind.
type disk struct {
	dir      string
	store    *store.Store
	lease    time.Duration
	writes   chan *wire.State // writes has room for one state, since the machine asks for one write at a time.
	stop     chan struct{}
	done     <-chan struct{} // done is nil until the goroutine has started.
	closeErr error           // closeErr may be read once done is closed.
}

// openDisk returns the node's disk, and the state that is saved there, if any. It sets an empty cfg.Name to the saved
// name. The disk is nil if there is no DataDir.
func openDisk(cfg *Config) (*disk, *wire.State, error) {
	if cfg.DataDir == "" {
		return nil, nil, nil
	}
	s, saved, err := store.Open(cfg.DataDir)
	if err != nil {
		return nil, nil, err
	}
	if saved != nil {
		if cfg.Name = cmp.Or(cfg.Name, saved.Name); cfg.Name != saved.Name {
			err := fmt.Errorf("DataDir %q belongs to the node %q, but Name is %q: use that name, or another directory",
				cfg.DataDir, saved.Name, cfg.Name)
			return nil, nil, errors.Join(err, s.Close())
		}
	}
	return &disk{dir: cfg.DataDir, store: s, lease: cfg.Lease, writes: make(chan *wire.State, 1), stop: make(chan struct{})}, saved, nil
}

// start does the writes that the machine asks for, and checks once a lease that the directory is still there.
// It tells the machine through step. The directory is freed only after the last write, which could otherwise undo
// that of the next node.
func (d *disk) start(step func(func(*membership.Machine, wire.Time))) {
	d.done = background.Go(func() {
		defer func() { d.closeErr = d.store.Close() }()
		checks := time.NewTicker(d.lease)
		defer checks.Stop()
		for {
			select {
			case state := <-d.writes:
				err := d.store.Save(*state)
				step(func(m *membership.Machine, now wire.Time) { m.Saved(now, err) })
			case <-checks.C:
				if err := d.store.Check(); err != nil {
					step(func(m *membership.Machine, now wire.Time) { m.DiskLost(now, err) })
				}
			case <-d.stop:
				if len(d.writes) == 0 {
					return
				}
			}
		}
	})
}

// close frees the directory. It may be called on a nil disk.
func (d *disk) close() error {
	switch {
	case d == nil:
		return nil
	case d.done == nil:
		return d.store.Close()
	}
	close(d.stop)
	if !background.Await(d.done, max(background.CloseTimeout, d.lease/10)) {
		return fmt.Errorf("DataDir %q does not answer, and stays in use until it does: check its disk", d.dir)
	}
	return d.closeErr
}
