// Tickets starts three processes that sell one stock of tickets, kills the one that holds the lock
// half-way through, and checks that no ticket was sold twice. Its exit status is 1 if one was.
//
//	go run ./examples/tickets
//	go run ./examples/tickets -algorithm token-ring
//	go run ./examples/tickets -no-lock
//
// The code that uses the lock is in seller.go.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/peerlock/peerlock/examples/internal/replicas"
	"github.com/peerlock/peerlock/mutex"
)

const (
	stock       = 24
	paymentTime = 300 * time.Millisecond
	dirVariable = "TICKETS_DIR" // Tells the sellers where the ledger is.
)

var sellers = []string{"alice", "bob", "carol"}

// A report is what a seller sends to the parent process for display. The audit uses only the ledger.
type report struct {
	Ticket int
	Fence  int64 // Zero without the lock.
	Stuck  bool  // The seller hangs in the middle of this sale.
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("tickets: ")
	noLock := flag.Bool("no-lock", false, "sell without the lock, to see what goes wrong")
	algorithm := replicas.ParseFlags()

	var err error
	if me, ok := replicas.Self[report](); ok {
		err = seller{me, ledger{os.Getenv(dirVariable)}}.run(algorithm, *noLock)
	} else {
		err = show(algorithm, *noLock)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// show starts the sellers, tells what they do, and audits their ledger.
func show(algorithm mutex.Algorithm, noLock bool) error {
	dir, err := os.MkdirTemp("", "tickets")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Setenv(dirVariable, dir); err != nil {
		return err
	}

	guard := fmt.Sprintf("under one lock (%v)", algorithm)
	if noLock {
		guard = "with no lock"
	}
	fmt.Printf("Three processes sell %d tickets from one file, %s.\n\n", stock, guard)
	office, err := replicas.Start[report](sellers...)
	if err != nil {
		return err
	}
	defer office.Stop()

	start, sold := time.Now(), map[int]bool{}
	err = office.Follow(func(name string, r report) error {
		fmt.Printf("%5.1fs  %-5s  ", time.Since(start).Seconds(), name)
		switch {
		case r.Stuck && noLock:
			fmt.Printf("is KILLED while selling ticket %d\n", r.Ticket)
			return office.Kill(name)
		case r.Stuck:
			fmt.Printf("is KILLED while holding the lock; the others wait for its lease to run out\n")
			return office.Kill(name)
		case sold[r.Ticket]:
			fmt.Printf("sells ticket %2d AGAIN\n", r.Ticket)
		case noLock:
			fmt.Printf("sells ticket %2d\n", r.Ticket)
		default:
			fmt.Printf("sells ticket %2d  (fence %d)\n", r.Ticket, r.Fence)
		}
		sold[r.Ticket] = true
		return nil
	})
	fmt.Println()
	if err != nil {
		return err
	}
	if err := (ledger{dir}).audit(); err != nil {
		return err
	}
	fmt.Printf("All %d tickets were sold, and none twice.\n", stock)
	return nil
}
