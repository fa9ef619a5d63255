// Philosophers seats five processes at a round table, with a lock for each fork between them.
//
// First each takes the left fork and then reaches for the right. That is a deadlock: one of them is
// told so, with the cycle spelled out, and goes hungry. Then each asks for both forks with LockAll,
// and all eat. The exit status is 1 if either course goes otherwise.
//
//	go run ./examples/philosophers
//	go run ./examples/philosophers -algorithm token-ring
//
// The code that uses the locks is in philosopher.go.
package main

import (
	"fmt"
	"log"

	"github.com/peerlock/peerlock/examples/internal/replicas"
	"github.com/peerlock/peerlock/mutex"
)

var table = []string{"Arendt", "Buber", "Confucius", "Diogenes", "Epicurus"}

// A report is one line of the story.
type report struct {
	Course     int
	Did        string
	Ate        bool
	Deadlocked bool
}

const (
	oneByOne = iota
	bothAtOnce
)

var courses = [...]string{
	oneByOne:   "First course: the left fork, then the right",
	bothAtOnce: "Second course: both forks at once, with LockAll",
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("philosophers: ")
	algorithm := replicas.ParseFlags()

	var err error
	if me, ok := replicas.Self[report](); ok {
		err = dine(me, algorithm)
	} else {
		err = show(algorithm)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func show(algorithm mutex.Algorithm) error {
	fmt.Printf("Five processes share five forks (%v).\n", algorithm)
	party, err := replicas.Start[report](table...)
	if err != nil {
		return err
	}
	defer party.Stop()

	var meals, deadlocks [len(courses)]int
	course := -1
	err = party.Follow(func(name string, r report) error {
		if r.Course != course {
			course = r.Course
			fmt.Printf("\n%s\n", courses[course])
		}
		fmt.Printf("  %-9s  %s\n", name, r.Did)
		if r.Ate {
			meals[course]++
		}
		if r.Deadlocked {
			deadlocks[course]++
		}
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Printf("\nOne by one: %d ate and %d got ErrDeadlock. With LockAll: %d ate.\n",
		meals[oneByOne], deadlocks[oneByOne], meals[bothAtOnce])
	if deadlocks[oneByOne] != 1 || meals[bothAtOnce] != len(table) {
		return fmt.Errorf("expected one deadlock, and then %d meals", len(table))
	}
	return nil
}
