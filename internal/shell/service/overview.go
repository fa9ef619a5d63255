package service

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/wire"
)

// Overview sums up the whole cluster for a guest.
func (s *adminServer) Overview(ctx context.Context, request *admin.OverviewRequest) (*admin.OverviewResponse, error) {
	if err := s.calls.acquire(); err != nil {
		return nil, err
	}
	defer s.calls.release()
	prefix := string(request.GetPrefix())
	if err := wire.CheckPrefix(prefix); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	overview, _, err := s.node.Overview(ctx, prefix)
	if err != nil {
		return nil, statusOf(err)
	}
	text, err := s.api.Status()
	return &admin.OverviewResponse{Overview: codec.EncodeOverview(overview), Status: text}, err
}
