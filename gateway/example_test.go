package gateway_test

import (
	"log"
	"net/http"
	"os"

	"github.com/peerlock/peerlock/gateway"
	"github.com/peerlock/peerlock/mutex"
)

// A Go service shares its locks with the workers on its machine.
func ExampleHandler() {
	token := os.Getenv("PEERLOCK_TOKEN")
	if err := gateway.CheckToken(token); err != nil {
		log.Fatal(err)
	}
	node, err := mutex.Start(mutex.Config{Join: []string{"box1", "box2", "box3"}, Expect: 3, Secret: os.Getenv("PEERLOCK_SECRET")})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	mux := http.NewServeMux()
	mux.Handle("/v1/", gateway.Handler(node, token))
	log.Print(http.ListenAndServe("127.0.0.1:7949", mux))
}
