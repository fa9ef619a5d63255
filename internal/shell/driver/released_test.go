package driver

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/wire"
)

// An oldMember records the steps of one call of Hold, but for renewals.
type oldMember struct {
	admin.AdminClient
	admin.Admin_HoldClient
	steps []string
}

func (m *oldMember) Hold(context.Context, ...grpc.CallOption) (admin.Admin_HoldClient, error) {
	return m, nil
}

func (*oldMember) Recv() (*admin.HoldResponse, error) { return nil, io.EOF }

func (m *oldMember) Send(r *admin.HoldRequest) error {
	switch step := r.GetStep().(type) {
	case *admin.HoldRequest_Acquire:
		m.steps = append(m.steps, "acquire "+string(step.Acquire.GetName()))
	case *admin.HoldRequest_Release:
		m.steps = append(m.steps, "release")
	}
	return nil
}

func TestAWatchNeitherTakesNorEndsAHoldOfAnOldMember(t *testing.T) {
	member := &oldMember{}
	in := &interpreter{guest: &guest{Node: &Node{Now: func() wire.Time { return 0 }}}, member: member}

	require.NoError(t, in.pass(t.Context(), guests.Ask{Calls: []guests.Call{
		{ID: 2, Inspect: true, Watch: true, Spec: locks.Spec{Name: "watched"}},
		{ID: 1, Spec: locks.Spec{Name: "locked"}},
	}}))
	require.NoError(t, in.pass(t.Context(), guests.Ask{Ends: []uint64{2}}))
	require.Equal(t, []string{"acquire locked"}, member.steps)

	require.NoError(t, in.pass(t.Context(), guests.Ask{Ends: []uint64{1}}))
	assert.Equal(t, []string{"acquire locked", "release"}, member.steps)
}
