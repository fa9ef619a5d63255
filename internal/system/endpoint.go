package system

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// An Endpoint is an address as a person wrote it.
type Endpoint struct {
	Host string // Host is an IP address, a DNS name, or empty.
	Port uint16
}

// ParseEndpoint parses "host", "host:port" or ":port". It uses the port argument if the text has no port.
func ParseEndpoint(text string, port uint16) (Endpoint, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "/") {
		return Endpoint{}, errors.New("write host:port, with no scheme or path")
	}
	name := text
	if ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); err == nil {
		name = ip.String()
	} else if strings.Contains(text, ":") {
		var digits string
		if name, digits, err = net.SplitHostPort(text); err != nil {
			return Endpoint{}, errors.New("write host:port, with an IPv6 address in brackets")
		}
		number, err := strconv.ParseUint(digits, 10, 16)
		if err != nil {
			return Endpoint{}, errors.New("the port must be a number up to 65535")
		}
		port = uint16(number)
	}
	if ip, err := netip.ParseAddr(name); err == nil {
		if ip.Zone() != "" {
			return Endpoint{}, errors.New("a zone means nothing to other machines: use an address that needs none")
		}
		return Endpoint{ip.Unmap().String(), port}, nil
	}
	name = strings.ToLower(name)
	const digits, letters = "0123456789.", "abcdefghijklmnopqrstuvwxyz-_"
	allDigits, legal := strings.Trim(name, digits) == "", strings.Trim(name, digits+letters) == ""
	if isDNSName := len(name) <= 254 && legal && !allDigits; name != "" && !isDNSName {
		return Endpoint{}, errors.New("write host:port, where host is an IP address or a DNS name")
	}
	return Endpoint{name, port}, nil
}

// Resolve returns the addresses of e, sorted with IPv4 first. It returns at least one address or an error.
func (e Endpoint) Resolve(ctx context.Context, network Network) ([]netip.AddrPort, error) {
	if ip, err := netip.ParseAddr(e.Host); err == nil {
		return []netip.AddrPort{netip.AddrPortFrom(ip, e.Port)}, nil
	}
	ips, err := network.Resolve(ctx, e.Host)
	if err != nil {
		return nil, err
	}
	var addrs []netip.AddrPort
	for _, ip := range ips {
		if ip.Zone() == "" && !ip.Unmap().IsUnspecified() {
			addrs = append(addrs, netip.AddrPortFrom(ip.Unmap(), e.Port))
		}
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("lookup %s: no address", e.Host)
	}
	slices.SortFunc(addrs, netip.AddrPort.Compare)
	return slices.Compact(addrs), nil
}

// Dialable reports whether another machine could dial ip. A link-local IPv6 address is not dialable, because it needs a
// zone.
func Dialable(ip netip.Addr) bool { return ip.IsGlobalUnicast() || ip.Is4() && ip.IsLinkLocalUnicast() }
