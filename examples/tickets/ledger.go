package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A ledger is a plain file that lists the tickets sold. It has no protection of its own.
type ledger struct{ dir string }

func (l ledger) path() string { return filepath.Join(l.dir, "sold") }

func (l ledger) read() ([]int, error) {
	text, err := os.ReadFile(l.path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var sold []int
	for field := range strings.FieldsSeq(string(text)) {
		ticket, err := strconv.Atoi(field)
		if err != nil {
			return nil, err
		}
		sold = append(sold, ticket)
	}
	return sold, nil
}

// next returns the number after the highest one sold.
func (l ledger) next() (int, error) {
	sold, err := l.read()
	return slices.Max(append(sold, 0)) + 1, err
}

func (l ledger) record(ticket int) error {
	file, err := os.OpenFile(l.path(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, ticket)
	return errors.Join(err, file.Close())
}

// audit returns an error unless every ticket was sold exactly once.
func (l ledger) audit() error {
	sold, err := l.read()
	if err != nil {
		return err
	}
	sales := len(sold)
	slices.Sort(sold)
	switch tickets := len(slices.Compact(sold)); {
	case sales > tickets:
		return fmt.Errorf("OVERSOLD: %d customers paid for %d tickets", sales, tickets)
	case tickets != stock:
		return fmt.Errorf("%d of %d tickets were sold", tickets, stock)
	}
	return nil
}

// chooseVictim returns true to the first process that calls it, and to no other.
func (l ledger) chooseVictim() bool {
	return os.Mkdir(filepath.Join(l.dir, "victim"), 0o700) == nil
}
