// Dashboard starts a lively cluster of processes on this machine, and serves the page about it. Open the address that it
// prints, and then type commands to kill, pause and cut nodes:
//
//	go run ./examples/dashboard
//
// The page takes one line, in the function serve. The rest of the example makes work and trouble to look at.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/peerlock/peerlock/dashboard"
	"github.com/peerlock/peerlock/mutex"
)

func main() {
	log.SetFlags(0)
	if spec := os.Getenv(nodeVariable); spec != "" {
		log.Fatal(runNode(spec))
	}
	var o options
	flag.StringVar(&o.listen, "listen", "127.0.0.1:0", "the `address` of the page")
	flag.IntVar(&o.members, "members", 5, "the `number` of members, from 1 to 26")
	flag.IntVar(&o.guests, "guests", 2, "the `number` of guests, up to 26")
	flag.DurationVar(&o.lease, "lease", 2*time.Second, "the cluster's lease")
	flag.BoolVar(&o.idle, "idle", false, "take no locks but those that commands ask for")
	flag.Parse()
	if flag.NArg() > 0 || o.members < 1 || o.guests < 0 || max(o.members, o.guests) > 26 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

type options struct {
	listen          string
	members, guests int
	lease           time.Duration
	idle            bool
}

func run(o options) error {
	ctx, quit := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer quit()
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	c, err := startCluster(o)
	if err != nil {
		return err
	}
	defer c.stop()

	// The page has a guest of its own, so it stays up whichever members you stop.
	node, err := mutex.Start(mutex.Config{Cluster: c.name, Name: "page", Guest: true, Join: c.memberAddrs, Lease: o.lease})
	if err != nil {
		return err
	}
	defer node.Close()
	go serve(listener, node)
	fmt.Printf("The page is at http://%s/debug/peerlock/\n\n%s\n", listener.Addr(), help)

	lines := make(chan string)
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case line := <-lines:
			if err := obey(c, line, quit); err != nil {
				fmt.Println("error:", err)
			} else {
				fmt.Println("ok")
			}
		}
	}
}

// serve returns when the listener is closed.
func serve(listener net.Listener, node *mutex.Node) {
	page := dashboard.Handler(node)
	mux := http.NewServeMux()
	mux.Handle("/debug/peerlock/", page)
	mux.Handle("/locks", page) // Any other path does as well.
	_ = (&http.Server{Handler: mux, ReadTimeout: 10 * time.Second}).Serve(listener)
}
