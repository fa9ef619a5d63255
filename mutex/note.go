package mutex

import (
	"context"
	"fmt"

	"github.com/peerlock/peerlock/internal/wire"
)

type noteKey struct{}

// WithNote attaches a note to the locks that are taken with the returned context. A note can say who holds the lock,
// why, or where to reach the holder. It replaces any note that ctx has. Every node can read it as [Claim.Note], so put
// no secret in it. A call that locks fails at once if its note is longer than 1 KiB.
func WithNote(ctx context.Context, note string) context.Context {
	return context.WithValue(ctx, noteKey{}, note)
}

func noteOf(ctx context.Context) (string, error) {
	note, _ := ctx.Value(noteKey{}).(string)
	if len(note) > wire.MaxNote {
		return "", fmt.Errorf("the note has %d bytes: shorten it to %d", len(note), wire.MaxNote)
	}
	return note, nil
}
