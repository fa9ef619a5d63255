package lan

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"

	"github.com/peerlock/peerlock/internal/host"
)

// askEverywhere asks from each of the machine's addresses. One network that carries the question is enough.
func askEverywhere(ctx context.Context, question string) ([]string, error) {
	ips, err := host.System{}.Addrs()
	if err != nil {
		return nil, err
	}
	ips = slices.DeleteFunc(ips, func(ip netip.Addr) bool { return ip.IsLoopback() || ip.Is6() && ip.IsLinkLocalUnicast() })
	found, errs := make([][]string, len(ips)), make([]error, len(ips))
	var asking sync.WaitGroup
	for i, ip := range ips {
		asking.Go(func() {
			s := station{question: question}
			defer s.close()
			found[i], errs[i] = s.ask(ctx, netip.AddrPortFrom(ip, 0))
		})
	}
	asking.Wait()
	if slices.Contains(errs, nil) {
		return slices.Concat(found...), nil
	}
	return nil, cmp.Or(cmp.Or(errs...), errors.New("this machine has no address but loopback: check that its network is up"))
}
