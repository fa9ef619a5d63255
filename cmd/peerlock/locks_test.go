package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/internal/format/admin"
)

// A busyCluster has a member that misses the first two questions.
type busyCluster struct {
	admin.AdminClient
	asked int
}

func (c *busyCluster) Locks(context.Context, *admin.LocksRequest, ...grpc.CallOption) (*admin.LocksResponse, error) {
	if c.asked++; c.asked <= 2 {
		return &admin.LocksResponse{Silent: [][]byte{[]byte("b")}}, nil
	}
	return &admin.LocksResponse{}, nil
}

func TestWhoAsksAgainForABusyMember(t *testing.T) {
	cluster := &busyCluster{}
	found, err := (&client{AdminClient: cluster}).listPatiently(t.Context(), "job", "")
	require.NoError(t, err)
	require.Empty(t, found.Silent)
	require.Equal(t, 3, cluster.asked)
}
