// Guest takes one lock through the members whose pods match the selector in its argument, and exits.
package main

import (
	"context"
	"log"
	"os"

	"github.com/peerlock/peerlock/kubernetes"
	"github.com/peerlock/peerlock/mutex"
)

func main() {
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(selector string) error {
	node, err := mutex.Start(mutex.Config{Guest: true, Roster: kubernetes.Pods(selector), Secret: os.Getenv("PEERLOCK_SECRET")})
	if err != nil {
		return err
	}
	defer node.Close()
	return node.Do(context.Background(), "report", func(context.Context, *mutex.Hold) error { return nil })
}
