package lan

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/miekg/dns"
)

const (
	service = "_peerlock._tcp.local."

	// timeToLive, in seconds, is the most that RFC 6762 allows in the answer to a one-shot query.
	timeToLive = 10
)

// questionFor returns the name that a site's nodes ask for: a subtype of the service, so that no other site
// spends traffic on an answer.
func questionFor(site uint64) string { return fmt.Sprintf("_%016x._sub.%s", site, service) }

// A zone is what a node answers to its site's question.
type zone struct {
	question string
	addr     netip.AddrPort
}

// Records implements mdns.Zone.
func (z zone) Records(q dns.Question) []dns.RR {
	if !strings.EqualFold(q.Name, z.question) || q.Qtype != dns.TypePTR && q.Qtype != dns.TypeANY {
		return nil
	}
	header := func(name string, kind uint16) dns.RR_Header {
		return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: timeToLive}
	}
	// Names made of the address cannot clash, as those of cloned boxes would.
	ip := z.addr.Addr().AsSlice()
	instance, machine := fmt.Sprintf("%x-%d.%s", ip, z.addr.Port(), service), fmt.Sprintf("peerlock-%x.local.", ip)
	var address dns.RR = &dns.A{Hdr: header(machine, dns.TypeA), A: ip}
	if z.addr.Addr().Is6() {
		address = &dns.AAAA{Hdr: header(machine, dns.TypeAAAA), AAAA: ip}
	}
	return []dns.RR{
		&dns.PTR{Hdr: header(z.question, dns.TypePTR), Ptr: instance},
		&dns.SRV{Hdr: header(instance, dns.TypeSRV), Target: machine, Port: z.addr.Port()},
		&dns.TXT{Hdr: header(instance, dns.TypeTXT), Txt: []string{""}},
		address,
	}
}

// readAnswer returns the address in a packet, if it is a zone's answer to question.
func readAnswer(packet []byte, question string) (netip.AddrPort, bool) {
	var answer dns.Msg
	if answer.Unpack(packet) != nil {
		return netip.AddrPort{}, false
	}
	var ours bool
	var ip netip.Addr
	var port uint16
	for _, record := range append(answer.Answer, answer.Extra...) {
		switch r := record.(type) {
		case *dns.PTR:
			ours = ours || strings.EqualFold(r.Hdr.Name, question)
		case *dns.SRV:
			port = r.Port
		case *dns.A:
			ip, _ = netip.AddrFromSlice(r.A)
		case *dns.AAAA:
			ip, _ = netip.AddrFromSlice(r.AAAA)
		}
	}
	ip = ip.Unmap()
	return netip.AddrPortFrom(ip, port), ours && port != 0 && (ip.IsGlobalUnicast() || ip.Is4() && ip.IsLinkLocalUnicast())
}
