package mutex

import (
	"context"
	"fmt"

	"github.com/peerlock/peerlock/internal/wire"
)

type noteKey struct{}

// WithNote attaches up to 1 KiB of text to the locks taken with ctx: who, why, or where to find them. Any node
// can read it as [Claim.Note], so put no secret in it. It replaces a note that ctx has already, and a lock
// that is asked for with a longer one fails at once.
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
