package explore

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/modelcheck"
	"github.com/peerlock/peerlock/ricartagrawala"
)

// Package mutants shows that the other checks can fail. These two are never the first to notice a mutant.

func TestHoldsThatMerelyDoNotOverlapAreOutOfOrder(t *testing.T) {
	alone := Algorithm{New: func(cfg algo.Config) algo.Algorithm {
		cfg.Self, cfg.Members = 0, cfg.Members[:1]
		return ricartagrawala.New(cfg)
	}}
	scripts, err := parse([]string{"lock", "read"})
	require.NoError(t, err)
	r := &run{Case: Case{First: "ab"}, scripts: scripts, machines: newMachines(alone)}
	r.form()
	r.take(step{begin, 0})
	r.take(step{end, 0})
	require.NoError(t, r.failure)
	r.take(step{begin, 1})
	require.ErrorContains(t, r.failure, "order: b is granted x")
}

func TestRicartAgrawalaDoesNotServeInLaps(t *testing.T) {
	asRing := Algorithm{Ring: true, New: func(cfg algo.Config) algo.Algorithm { return ricartagrawala.New(cfg) }}
	_, err := New(asRing).Explore(Case{Scripts: []string{"lock lock", "lock lock", "lock"}, Cache: 1, Ahead: "b"})
	require.ErrorContains(t, err, "fairness: the token serves")
}

func TestAMistypedScriptIsAnError(t *testing.T) {
	_, err := New(Algorithm{}).Explore(Case{Scripts: []string{"lock unlock"}})
	require.ErrorContains(t, err, `script "lock unlock"`)
}

func TestOnlyATagKeepsAFieldOutOfTheState(t *testing.T) {
	type machine struct {
		algo.Algorithm `state:"-"`
		last           int
		hint           int `state:"-"`
	}
	require.NotEqual(t, modelcheck.Fingerprint(machine{}), modelcheck.Fingerprint(machine{last: 1}))
	require.Equal(t, modelcheck.Fingerprint(machine{}), modelcheck.Fingerprint(machine{hint: 1}))
}
