package lan

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/peerlock/peerlock/internal/system"
)

const (
	service = "_peerlock._tcp.local."

	// timeToLive, in seconds, is the most that RFC 6762 allows in the answer to a one-shot query.
	timeToLive = 10
)

// questionFor returns the DNS name that a site's nodes query. It is a subtype of the service, so nodes of other sites
// do not answer.
func questionFor(site uint64) string { return fmt.Sprintf("_%016x._sub.%s", site, service) }

// A zone holds the DNS records with which a node answers its site's question.
type zone struct {
	question string
	addr     netip.AddrPort
}

// query returns the packet that asks the site's question.
func (z zone) query() []byte {
	const unicastAnswer = 1 << 15
	return pack(&dns.Msg{Question: []dns.Question{{Name: z.question, Qtype: dns.TypePTR, Qclass: dns.ClassINET | unicastAnswer}}})
}

// announcement returns an unsolicited answer.
func (z zone) announcement() []byte { return pack(z.response()) }

// reply returns the answer to a packet that came from the given port. It reports false if the packet does not ask the
// site's question.
func (z zone) reply(packet []byte, port uint16) ([]byte, bool) {
	var query dns.Msg
	if query.Unpack(packet) != nil || query.Response || query.Opcode != dns.OpcodeQuery {
		return nil, false
	}
	i := slices.IndexFunc(query.Question, func(q dns.Question) bool {
		return strings.EqualFold(q.Name, z.question) && (q.Qtype == dns.TypePTR || q.Qtype == dns.TypeANY)
	})
	if i < 0 {
		return nil, false
	}
	response := z.response()
	if response.Id = query.Id; port != mdnsPort { // RFC 6762, section 6.7.
		response.Question = query.Question[i : i+1]
	}
	return pack(response), true
}

func (z zone) response() *dns.Msg {
	return &dns.Msg{MsgHdr: dns.MsgHdr{Response: true, Authoritative: true}, Compress: true, Answer: z.records()}
}

func pack(m *dns.Msg) []byte {
	packet, _ := m.Pack() // Only a bad name could make Pack fail, and this package builds every name.
	return packet
}

func (z zone) records() []dns.RR {
	header := func(name string, kind uint16) dns.RR_Header {
		return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: timeToLive}
	}
	// The names are derived from the address. Hostnames could collide, because cloned machines share them.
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
	if answer.Unpack(packet) != nil || !answer.Response {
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
	return netip.AddrPortFrom(ip, port), ours && port != 0 && system.Dialable(ip)
}
