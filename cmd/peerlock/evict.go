package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/peerlock/peerlock/internal/format/admin"
)

type eviction struct {
	Node    string `json:"node"`
	Holds   uint64 `json:"holds"`   // How many it ended.
	Dropped bool   `json:"dropped"` // It did not answer, and is out of the view.
}

func evictVerb() *cobra.Command {
	var c client
	verb := &cobra.Command{
		Use:   "evict NODE",
		Short: "End all of a node's holds",
		Long: `Evict asks NODE, through any member, to end its holds, so that a stuck holder no
longer keeps anyone waiting, on that node or elsewhere. The holders are told that
they have lost, and their names are free within a lease. NODE stays a member.

A node that does not answer is dropped, as any silent one is; evict waits for that.`,
		Example: `  peerlock who invoice/42
  peerlock evict billing-2`,
		Args: oneArg("node name"),
	}
	asJSON := jsonFlag(verb)
	c.addFlags(verb.Flags())
	verb.RunE = func(verb *cobra.Command, args []string) error {
		if err := c.dial(verb.Context()); err != nil {
			return err
		}
		defer c.close()
		s, err := c.status(verb.Context())
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(verb.Context(), answerTimeout+3*s.Lease) // A drop takes over a lease.
		defer cancel()
		node := strings.TrimSpace(args[0]) // As a node trims its own name.
		response, err := c.Evict(ctx, &admin.EvictRequest{Node: []byte(node)})
		if err != nil {
			return c.explain(err)
		}
		e := eviction{node, response.GetHolds(), response.GetDropped()}
		return report(verb, *asJSON, e, e.print)
	}
	return verb
}

func (e eviction) print(w io.Writer) {
	switch {
	case e.Dropped:
		fmt.Fprintf(w, "Node %s does not answer. It has been dropped, and its locks are free.\n", shown(e.Node))
	case e.Holds == 0:
		fmt.Fprintf(w, "Node %s held nothing.\n", shown(e.Node))
	case e.Holds == 1:
		fmt.Fprintf(w, "Node %s has ended 1 hold. Its name is free within a lease.\n", shown(e.Node))
	default:
		fmt.Fprintf(w, "Node %s has ended %d holds. Their names are free within a lease.\n", shown(e.Node), e.Holds)
	}
}
