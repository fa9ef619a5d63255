// Fencing shows why a hold has a fence. Three processes each add to a balance in a SQLite database.
// The first is frozen just before it writes, for so long that the others take the lock over. It
// wakes and writes a stale balance, the database refuses it, and it starts again. The exit status
// is 1 if a deposit is lost.
//
//	cd examples/fencing
//	go run .
//	go run . -algorithm token-ring
//
// The SQL is in account.go, and the code that uses the lock in teller.go. Freezing needs Unix.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/peerlock/peerlock/examples/internal/replicas"
	"github.com/peerlock/peerlock/mutex"
)

const (
	opening, amount = 100, 10
	sleeper         = "alice"
	pathVariable    = "FENCING_DATABASE"
)

var tellers = []string{sleeper, "bob", "carol"}

// A report is one line of the story.
type report struct {
	Did   string
	Event event
}

type event int

const (
	readyToFreeze event = iota + 1
	deposited
	refused
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("fencing: ")
	if err := run(replicas.ParseFlags()); err != nil {
		log.Fatal(err)
	}
}

func run(algorithm mutex.Algorithm) error {
	me, isTeller := replicas.Self[report]()
	if !isTeller {
		dir, err := os.MkdirTemp("", "fencing")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if err := os.Setenv(pathVariable, filepath.Join(dir, "bank.db")); err != nil {
			return err
		}
	}
	account, err := openAccount(os.Getenv(pathVariable))
	if err != nil {
		return err
	}
	defer account.db.Close()
	if isTeller {
		return work(me, algorithm, account)
	}
	return show(algorithm, account)
}

func show(algorithm mutex.Algorithm, account account) error {
	if err := account.create(opening); err != nil {
		return err
	}
	fmt.Printf("Three processes each add %d to a balance of %d (%v).\n\n", amount, opening, algorithm)
	bank, err := replicas.Start[report](tellers...)
	if err != nil {
		return err
	}
	defer bank.Stop()

	start, count := time.Now(), map[event]int{}
	tell := func(name, did string) { fmt.Printf("%5.1fs  %-5s  %s\n", time.Since(start).Seconds(), name, did) }
	err = bank.Follow(func(name string, r report) error {
		tell(name, r.Did)
		count[r.Event]++
		switch {
		case r.Event == readyToFreeze:
			return freeze(bank.Process(sleeper))
		case r.Event == deposited && count[deposited] == len(tellers)-1:
			tell(sleeper, "wakes, and carries on where it was")
			return thaw(bank.Process(sleeper))
		}
		return nil
	})
	if err != nil {
		return err
	}

	balance, err := account.readUnlocked()
	if err != nil {
		return err
	}
	if want := opening + amount*len(tellers); balance != want {
		return fmt.Errorf("the balance is %d, and should be %d", balance, want)
	}
	if count[refused] == 0 {
		return errors.New("the stale write was not refused")
	}
	fmt.Printf("\nThe balance is %d: no deposit was lost.\n", balance)
	return nil
}
