package replicas

import (
	"flag"
	"fmt"
	"os"

	"github.com/peerlock/peerlock/mutex"
)

// ParseFlags adds the -algorithm flag, parses the command line, and returns the algorithm.
func ParseFlags() mutex.Algorithm {
	var algorithm mutex.Algorithm
	flag.TextVar(&algorithm, "algorithm", mutex.RicartAgrawala, "the `name` of the algorithm: ricart-agrawala or token-ring")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "unexpected argument %q: this example takes only flags\n", flag.Arg(0))
		flag.Usage()
		os.Exit(2)
	}
	return algorithm
}
