package codec

import (
	"slices"

	"github.com/peerlock/peerlock/internal/algo"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/wire"
)

// EncodeState returns s as a pb.State.
func EncodeState(s wire.State) []byte {
	return marshal(&pb.State{Name: []byte(s.Name), Memory: fromMemory(s.Memory), Addrs: fromStrings(s.Addrs)})
}

// DecodeState reads a pb.State.
func DecodeState(data []byte) (wire.State, error) {
	var in pb.State
	if err := unmarshal(data, MaxStateSize, &in); err != nil {
		return wire.State{}, err
	}
	return checkState(&in)
}

// MigrateState reads the state of disk format 1. It keeps the name, the floor, the lease, and the names and
// addresses of the last view. That format did not say which nodes were seeds, so the list is marked as migrated.
func MigrateState(data []byte) (wire.State, error) {
	var old pb.StateV1
	if err := unmarshal(data, MaxStateSize, &old); err != nil {
		return wire.State{}, err
	}
	state := &pb.State{Name: old.Name, Memory: &pb.Memory{Lease: old.View.GetWait(), Floor: old.Past.GetFloor()}}
	if old.View == nil {
		return checkState(state)
	}
	names := []string{string(old.Name)}
	for _, member := range old.View.Members {
		if names = append(names, string(member.Name)); string(member.Name) != names[0] {
			state.Addrs = append(state.Addrs, member.Addr)
		}
	}
	for _, name := range old.Past.GetNames() {
		names = append(names, string(name))
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	state.Memory.Seeds = &pb.SeedList{Names: fromStrings(names[:min(len(names), algo.MaxMembers)])}
	return checkState(state)
}

func checkState(in *pb.State) (wire.State, error) {
	var c checker
	s := wire.State{Name: c.name(in.Name), Memory: c.memory(in.Memory)}
	c.require(len(in.Addrs) <= algo.MaxMembers, "too many addresses")
	for i := 0; i < len(in.Addrs) && c.err == nil; i++ {
		s.Addrs = append(s.Addrs, c.addr(in.Addrs[i]))
	}
	if c.err != nil {
		return wire.State{}, c.err
	}
	return s, nil
}

func fromMemory(m wire.Memory) *pb.Memory {
	return &pb.Memory{Seeds: fromSeeds(m.Seeds), Lease: int64(m.Lease), Floor: m.Floor}
}

func (c *checker) memory(m *pb.Memory) wire.Memory {
	return wire.Memory{Seeds: c.seeds(m.GetSeeds()), Lease: c.optionalLease(m.GetLease()), Floor: c.fence(m.GetFloor())}
}
