// Package adapters makes a node the locker of certmagic and of tusd. It exports nothing: copy the file that you need.
package adapters

import (
	"context"

	"github.com/caddyserver/certmagic"

	"github.com/peerlock/peerlock/mutex"
)

// A certStorage is a certmagic.Storage that keeps its data in another, such as a shared volume, and locks with a node.
type certStorage struct {
	certmagic.Storage
	node *mutex.Node
}

func (s certStorage) Lock(ctx context.Context, name string) error {
	_, err := s.node.Lock(ctx, "certmagic/"+name)
	return err
}

// Unlock fails if the hold was lost. Certmagic cannot be told any sooner, and may then have ordered a certificate twice.
func (s certStorage) Unlock(_ context.Context, name string) error {
	return s.node.Unlock("certmagic/" + name)
}
