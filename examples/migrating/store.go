package migrating

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

const addFenceColumn = `ALTER TABLE accounts ADD COLUMN peerlock_fence BIGINT NOT NULL DEFAULT 0`

// updateBalance checks and stores the fence of each lock that the writer holds.
const updateBalance = `
UPDATE accounts SET balance = $2, fence = GREATEST(fence, $3), peerlock_fence = GREATEST(peerlock_fence, $4)
WHERE id = $1 AND ($3::bigint = 0 OR fence <= $3) AND ($4::bigint = 0 OR peerlock_fence <= $4)`

var errRefused = errors.New("the account does not exist, or a later holder has written to it")

func setBalance(ctx context.Context, db *pgx.Conn, id string, balance int64, f fences) error {
	result, err := db.Exec(ctx, updateBalance, id, balance, f.old, f.peerlock)
	if err == nil && result.RowsAffected() == 0 {
		return errRefused
	}
	return err
}
