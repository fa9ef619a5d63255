package main

import (
	"context"
	"database/sql"
	"errors"

	_ "modernc.org/sqlite" // The driver, in pure Go.
)

// The row remembers the highest fence that has touched it, and refuses any lower one. These
// statements also run unchanged on PostgreSQL.
const (
	createTable = `CREATE TABLE accounts (id TEXT PRIMARY KEY, balance BIGINT NOT NULL, fence BIGINT NOT NULL DEFAULT 0)`
	insertRow   = `INSERT INTO accounts (id, balance) VALUES ($1, $2)`
	selectRow   = `SELECT balance FROM accounts WHERE id = $1`

	// A read also stores its fence. Otherwise an old holder could write between the new holder's read and write. The
	// old holder's write would succeed, and then be overwritten.
	fencedRead  = `UPDATE accounts SET fence = $2 WHERE id = $1 AND fence <= $2 RETURNING balance`
	fencedWrite = `UPDATE accounts SET fence = $2, balance = $3 WHERE id = $1 AND fence <= $2 RETURNING balance`
)

var errFenced = errors.New("a later holder has been here")

// An account is one row of the database.
type account struct {
	db *sql.DB
	id string
}

func openAccount(path string) (account, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	return account{db, "savings"}, err
}

func (a account) create(balance int) error {
	if _, err := a.db.Exec(createTable); err != nil {
		return err
	}
	_, err := a.db.Exec(insertRow, a.id, balance)
	return err
}

func (a account) read(ctx context.Context, fence int64) (int, error) {
	return scan(a.db.QueryRowContext(ctx, fencedRead, a.id, fence))
}

func (a account) write(ctx context.Context, fence int64, balance int) error {
	_, err := scan(a.db.QueryRowContext(ctx, fencedWrite, a.id, fence, balance))
	return err
}

// readUnlocked reads the balance without the lock.
func (a account) readUnlocked() (balance int, err error) {
	err = a.db.QueryRow(selectRow, a.id).Scan(&balance)
	return balance, err
}

func scan(row *sql.Row) (balance int, err error) {
	if err = row.Scan(&balance); errors.Is(err, sql.ErrNoRows) {
		err = errFenced
	}
	return balance, err
}
