package codec

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/wire"
)

func TestControlInvariants(t *testing.T) {
	type control = wire.Control
	controls.refuses(t, map[string]func(*control){
		"unknown kind: none":           func(c *control) { c.Kind = 0 },
		"unknown kind: the next":       func(c *control) { c.Kind = wire.Vote + 1 },
		"status is missing":            func(c *control) { c.From = nil },
		"proposal is missing: accept":  func(c *control) { c.Proposal = nil },
		"proposal is missing: prepare": func(c *control) { c.Kind, c.Proposal = wire.Prepare, nil },
		"proposal is missing: form":    func(c *control) { c.Kind, c.Proposal = wire.Form, nil },
		"proposal has no view":         func(c *control) { c.Proposal.View = nil },
		"ballot is missing":            func(c *control) { c.Ballot = 0 },
		"counter: ballot":              func(c *control) { c.Ballot = math.MaxUint64 },
		"counter: echo":                func(c *control) { c.Echo.Sent = -1 },
		"address: echo":                func(c *control) { c.Echo.To = "host:1" },

		"address: sender":      func(c *control) { c.From.Addr = "" },
		"name is empty":        func(c *control) { c.From.Name = "" },
		"or too long":          func(c *control) { c.From.Name = longName(0) + "x" },
		"no incarnation":       func(c *control) { c.From.Incarnation = 0 },
		"unknown phase":        func(c *control) { c.From.Phase = wire.Joined + 1 },
		"names no cluster":     func(c *control) { c.From.View.Cluster = 0 },
		"names no view":        func(c *control) { c.From.View.Epoch = 0 },
		"hears too many":       func(c *control) { c.From.Hears = make([]uint64, wire.MaxPeers+1) },
		"expects too many":     func(c *control) { c.From.Expect = algo.MaxMembers + 1 },
		"lease: too short":     func(c *control) { c.From.Lease = wire.MinLease - 1 },
		"state of a disk":      func(c *control) { c.From.Disk = wire.CannotSave + 1 },
		"too many instances":   func(c *control) { c.From.Roster.Silent = make([]wire.Instance, wire.MaxSilent+1) },
		"roster is too long":   func(c *control) { c.From.Roster.Problem = strings.Repeat("x", wire.MaxRosterText+1) },
		"fence base: too high": func(c *control) { c.From.Memory.Floor = math.MaxInt64 },

		"view has no id":       func(c *control) { c.View.Epoch = 0 },
		"no list of seeds":     func(c *control) { c.View.Seeds = wire.SeedList{} },
		"no members":           func(c *control) { c.View.Members = nil },
		"or too many":          func(c *control) { c.View.Members = slices.Concat(largestView().Members, c.View.Members[:1]) },
		"twice: a name":        func(c *control) { c.View.Members[1].Name = "a" },
		"twice: incarnation":   func(c *control) { c.View.Members[1].Incarnation = 0xa1 },
		"unknown algorithm":    func(c *control) { c.View.Algorithm = wire.TokenRing + 1 },
		"wait is shorter":      func(c *control) { c.View.Wait = c.View.Lease - 1 },
		"lease: too long":      func(c *control) { c.View.Wait = wire.MaxLease + 1 },
		"fence base: negative": func(c *control) { c.Proposal.View.Base = -1 },
	})
}

func TestStateInvariants(t *testing.T) {
	type state = wire.State
	states.refuses(t, map[string]func(*state){
		"name is empty":              func(s *state) { s.Name = "" },
		"too many seeds":             func(s *state) { s.Seeds.Expect = algo.MaxMembers + 1 },
		"more seeds than it expects": func(s *state) { s.Seeds.Expect = 1 },
		"out of order":               func(s *state) { slices.Reverse(s.Seeds.Names) },
		"is not in it":               func(s *state) { s.Seeds.Joining = "other" },
		"lease":                      func(s *state) { s.Lease = 1 },
		"address":                    func(s *state) { s.Addrs[0] = "host" },
	})
}

func TestBatchInvariants(t *testing.T) {
	type batch = wire.Batch
	batches.refuses(t, map[string]func(*batch){
		"names no view":     func(b *batch) { b.View.Cluster = 0 },
		"index: from":       func(b *batch) { b.From = -1 },
		"index: to":         func(b *batch) { b.To = algo.MaxMembers },
		"index: stamp":      func(b *batch) { b.Messages[0].Stamp.Node = algo.MaxMembers },
		"counter: first":    func(b *batch) { b.First = math.MaxUint64 },
		"counter: time":     func(b *batch) { b.Messages[0].Time = maxCount + 1 },
		"no kind":           func(b *batch) { b.Messages[1].Kind = 0 },
		"unknown mode":      func(b *batch) { b.Messages[0].Mode++ },
		"name is too long":  func(b *batch) { b.Messages[0].Name = strings.Repeat("n", wire.MaxWireName+1) },
		"too many messages": func(b *batch) { b.Messages = slices.Repeat(b.Messages[1:], wire.MaxBatchMessages+1) },
		"names in a batch": func(b *batch) {
			*b = largestBatch()
			b.Messages[0].Name += "n"
		},
	})
}
