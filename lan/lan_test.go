package lan

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/system"
)

// No test in this file gets as far as a socket.

func question(t testing.TB, site string) string {
	id, err := siteID(site)
	require.NoError(t, err)
	return questionFor(id)
}

func TestSiteNamesAsPeopleTypeThem(t *testing.T) {
	assert.Equal(t, "_c0d01eafa85a5b05._sub._peerlock._tcp.local.", question(t, "site-7"), "other releases ask for this")
	seen := map[string]bool{}
	for _, alike := range [][]string{
		{"site-7", "Site 7", " SITE_7\r\n", `"site - 7"`, "\ufeffsite\u20137", "site\u00a0７"},
		{"Zürich", "ZU\u0308RICH"},
		{"site-8"}, {"site7"}, {"site-1-1"}, {"site-11"}, {"東京"}, {"a.b/c"}, {strings.Repeat("long", 100)},
	} {
		name := question(t, alike[0])
		assert.False(t, seen[name], alike[0])
		seen[name] = true
		for _, site := range alike {
			assert.Equal(t, name, question(t, site), site)
		}
	}
}

type nodeAt string

func (n nodeAt) Addr() netip.AddrPort   { return netip.MustParseAddrPort(string(n)) }
func (nodeAt) Candidates() []netip.Addr { return nil }
func (nodeAt) SetSite(uint64)           {}
func (nodeAt) OnClose(func())           {}

func TestMistakesAreNamed(t *testing.T) {
	onLoopback := system.WithCaller(t.Context(), nodeAt("127.0.0.1:7946"))
	for _, site := range []string{"", " \n", `""`, "-"} {
		_, err := Peers(site)(onLoopback)
		assert.ErrorContains(t, err, "a name that all its machines share")
	}
	_, err := Peers("site-7")(t.Context())
	assert.ErrorContains(t, err, "set it as Discover")
	_, err = Peers("site-7")(onLoopback)
	assert.ErrorContains(t, err, "set Secret")
}

type siteOf struct {
	nodeAt
	id uint64
}

func (s *siteOf) SetSite(id uint64) { s.id = id }

func TestANodeWhoseSiteHasNoNameIsAdmittedByNoSite(t *testing.T) {
	var a, b siteOf
	for _, node := range []*siteOf{&a, &b} {
		_, err := Peers("")(system.WithCaller(t.Context(), node))
		require.Error(t, err)
		require.NotZero(t, node.id)
	}
	assert.NotEqual(t, a.id, b.id)
}

func answer(t testing.TB, site, addr string) []byte {
	z := zone{question(t, site), netip.MustParseAddrPort(addr)}
	packet, ok := z.reply(z.query(), 40000)
	require.True(t, ok)
	return packet
}

func TestOnlyAUsableAnswerOfTheSiteCounts(t *testing.T) {
	for addr, usable := range map[string]bool{
		"10.0.0.1:7946": true, "[fd00::1]:7000": true, "169.254.3.4:7946": true,
		"10.0.0.1:0": false, "127.0.0.1:7946": false, "0.0.0.0:7946": false, "224.0.0.251:7946": false,
	} {
		got, ok := readAnswer(answer(t, "a", addr), question(t, "a"))
		assert.Equal(t, usable, ok, addr)
		assert.Equal(t, addr, got.String())
	}
	_, ok := readAnswer(answer(t, "b", "10.0.0.1:7946"), question(t, "a"))
	assert.False(t, ok, "another site's answer")
}

func TestOnlyTheSitesQuestionIsAnswered(t *testing.T) {
	z := zone{question(t, "a"), netip.MustParseAddrPort("10.0.0.1:7946")}
	for name, packet := range map[string][]byte{
		"another site's": zone{question: question(t, "b")}.query(), "an answer": answer(t, "a", "10.0.0.2:7946"), "noise": []byte("no DNS"),
	} {
		_, ok := z.reply(packet, mdnsPort)
		assert.False(t, ok, name)
	}
	query := new(dns.Msg).SetQuestion(strings.ToUpper(z.question), dns.TypePTR)
	packet, ok := z.reply(pack(query), 40000)
	require.True(t, ok)
	var reply dns.Msg
	require.NoError(t, reply.Unpack(packet))
	assert.Equal(t, query.Id, reply.Id)
	assert.Equal(t, query.Question, reply.Question, "an ordinary resolver looks for it")
}

func FuzzAnswer(f *testing.F) {
	f.Add(answer(f, "a", "10.0.0.1:7946"))
	f.Add(zone{question: question(f, "a")}.query())
	f.Add([]byte("no DNS"))
	name := question(f, "a")
	f.Fuzz(func(t *testing.T, packet []byte) {
		if reply, ok := (zone{name, netip.MustParseAddrPort("10.0.0.1:7946")}).reply(packet, 40000); ok {
			require.NotEmpty(t, reply)
		}
		if addr, ok := readAnswer(packet, name); ok {
			require.True(t, addr.IsValid() && addr.Port() != 0)
		}
	})
}
