package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/wire"
)

type eviction struct {
	Node    string `json:"node"`
	Lock    string `json:"lock,omitempty"`
	Holds   uint64 `json:"holds"`   // Holds is the number of holds that were ended.
	Dropped bool   `json:"dropped"` // Dropped says that the node did not answer, and is out of the view.
}

func evictVerb() *cobra.Command {
	var (
		c     = client{preferReady: true}
		e     eviction
		fence int64
	)
	verb := &cobra.Command{
		Use:   "evict {NODE | --lock NAME [--fence N]}",
		Short: "End a node's holds, or those of one lock",
		Long: `Evict ends the holds of NODE and of its guests, so that a stuck holder stops blocking
others. It works through any member. The holders are told that their holds are lost,
and the names are free within a lease. NODE stays a member. NODE may also be a guest,
by the name that 'peerlock who' shows.

If NODE does not answer, evict waits until the cluster has dropped it.

With --lock, evict ends only the holds of that name, on any node. It also ends a
window of 'run --once'. Add --fence to end one hold, and never a later holder's.`,
		Example: `  peerlock who invoice/42
  peerlock evict billing-2
  peerlock evict --lock invoice/42`,
		Args: func(verb *cobra.Command, args []string) error {
			switch given := verb.Flags().Changed; {
			case given("fence") && (fence <= 0 || !given("lock")):
				return errors.New("--fence goes with --lock, and takes a fence that 'peerlock who' shows")
			case !given("lock"):
				return exactlyOneArg("node name, or --lock")(verb, args)
			case len(args) > 0:
				return errors.New("give a node's name or --lock, not both")
			}
			return wire.CheckLockName(e.Lock)
		},
	}
	verb.Flags().StringVar(&e.Lock, "lock", "", "end only the holds of the lock with this `name`")
	verb.Flags().Int64Var(&fence, "fence", 0, "end only the hold of that lock with the fence `N`")
	asJSON := jsonFlag(verb)
	c.addFlags(verb.Flags())
	verb.RunE = func(verb *cobra.Command, args []string) error {
		s, err := c.dialForStatus(verb.Context())
		if err != nil {
			return err
		}
		defer c.close()
		ctx, cancel := context.WithTimeout(verb.Context(), answerTimeout+3*s.Lease) // Dropping a node takes more than a lease.
		defer cancel()
		var response *admin.EvictResponse
		if e.Lock == "" {
			e.Node = strings.TrimSpace(args[0]) // A node trims its own name too.
			response, err = c.Evict(ctx, &admin.EvictRequest{Node: []byte(e.Node)})
		} else {
			request := &admin.EvictHoldsRequest{Name: []byte(e.Lock)}
			if fence != 0 {
				request.Fences = []int64{fence}
			}
			response, err = c.EvictHolds(ctx, request)
		}
		if err != nil {
			return c.explain(err)
		}
		e.Holds, e.Dropped = response.GetHolds(), response.GetDropped()
		return report(verb, *asJSON, e, e.print)
	}
	return verb
}

func (e eviction) print(w io.Writer) {
	switch {
	case e.Lock != "" && e.Holds == 0:
		fmt.Fprintf(w, "Lock %s has no such hold; 'peerlock who' lists them.\n", shown(e.Lock))
	case e.Lock != "" && e.Holds == 1:
		fmt.Fprintf(w, "Ended 1 hold of lock %s. It lets go of the name within a lease.\n", shown(e.Lock))
	case e.Lock != "":
		fmt.Fprintf(w, "Ended %d holds of lock %s. They let go of the name within a lease.\n", e.Holds, shown(e.Lock))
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
