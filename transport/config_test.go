package transport

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/testkit/memnet"
)

func TestListen(t *testing.T) {
	const ip6 = "fd00::1"
	one, two := []string{ipA}, []string{ipA, "172.17.0.1"}
	for name, c := range map[string]struct {
		ips       []string
		cfg       Config
		addr, err string
	}{
		"nothing set":         {ips: one, addr: "127.0.0.1:7946"},
		"localhost":           {ips: one, cfg: Config{Bind: " LocalHost:8000\n"}, addr: "127.0.0.1:8000"},
		"any port":            {ips: one, cfg: Config{Bind: "127.0.0.1:0"}, addr: "127.0.0.1:32769"},
		"a secret":            {ips: one, cfg: Config{Secret: secret}, addr: addrA},
		"any port, offline":   {cfg: withSecret(Config{Bind: ":0"}), addr: "127.0.0.1:32769"},
		"insecure":            {ips: one, cfg: Config{Bind: "[::]:80", Insecure: true}, addr: ipA + ":80"},
		"IPv4 first":          {ips: []string{ip6, ipA, "169.254.0.9"}, cfg: Config{Secret: secret}, addr: addrA},
		"IPv6 alone":          {ips: []string{ip6, "fe80::1"}, cfg: Config{Secret: secret}, addr: "[fd00::1]:7946"},
		"bound to one of two": {ips: two, cfg: withSecret(Config{Bind: ipA}), addr: addrA},
		"advertised host":     {ips: two, cfg: withSecret(Config{Bind: ":80", Advertise: ipC}), addr: ipC + ":80"},
		"advertised port":     {ips: one, cfg: withSecret(Config{Advertise: ":81"}), addr: ipA + ":81"},
		"a name of all nodes": {ips: two, cfg: withSecret(Config{Advertise: "all"}), addr: addrA},

		"open to all":           {ips: one, cfg: Config{Bind: ":7946"}, err: `Bind ":7946": traffic beyond loopback must be secured: set Secret`},
		"open on one address":   {ips: one, cfg: Config{Bind: ipA}, err: "set Secret, or Insecure"},
		"open by Advertise":     {ips: one, cfg: Config{Advertise: ipA}, err: `Advertise "10.0.0.1": traffic beyond loopback`},
		"two addresses":         {ips: two, cfg: Config{Secret: secret}, err: "[10.0.0.1 172.17.0.1]: set Advertise"},
		"no address":            {cfg: Config{Secret: secret}, err: "set Bind to 127.0.0.1"},
		"a name of others":      {ips: []string{ipC}, cfg: withSecret(Config{Advertise: "all"}), err: `Advertise "all": the name has several`},
		"an unknown name":       {ips: one, cfg: withSecret(Config{Bind: "nowhere"}), err: `Bind "nowhere": lookup nowhere`},
		"a wildcard":            {ips: one, cfg: withSecret(Config{Advertise: "0.0.0.0"}), err: "peers cannot dial 0.0.0.0"},
		"another's address":     {ips: one, cfg: withSecret(Config{Bind: ipB}), err: "set Bind to an address of this machine"},
		"a bare port":           {ips: one, cfg: Config{Bind: "7946"}, err: `Bind "7946": write host:port`},
		"a bad Advertise":       {ips: one, cfg: Config{Advertise: "a:b"}, err: `Advertise "a:b": the port`},
		"a short secret":        {ips: one, cfg: Config{Secret: "123456789012345\n"}, err: "Secret is too short"},
		"a blank secret":        {ips: one, cfg: Config{Secret: "\n"}, err: "Secret is too short"},
		"a short extra":         {ips: one, cfg: withSecret(Config{AcceptSecrets: []string{secret, "x"}}), err: "AcceptSecrets[1] is too short"},
		"only a comment":        {ips: one, cfg: Config{Secret: comment + "\n"}, err: "Secret holds only comments"},
		"short under a comment": {ips: one, cfg: Config{Secret: comment + "\nshort"}, err: "Secret is too short"},
		"too many lines":        {ips: one, cfg: withSecret(Config{AcceptSecrets: []string{strings.Repeat(secret+"\n", 8)}}), err: "hold 9 secrets"},
		"extras alone":          {ips: one, cfg: Config{AcceptSecrets: []string{secret}}, err: "set Secret too"},
		"too many extras":       {ips: one, cfg: withSecret(Config{AcceptSecrets: slices.Repeat([]string{secret}, 8)}), err: "at most 7"},
		"a long cluster name":   {ips: one, cfg: Config{Cluster: strings.Repeat("c", 129)}, err: "Cluster name has 129 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			network := memnet.New()
			network.SetName("all", ipB, ipA)
			c.cfg.Network = network.Host(c.ips...)
			listening, err := Listen(c.cfg)
			if c.err != "" {
				require.ErrorContains(t, err, c.err)
				assert.NotContains(t, err.Error(), secret)
				return
			}
			require.NoError(t, err)
			defer listening.Close()
			assert.Equal(t, c.addr, listening.Addr())
			assert.Equal(t, c.addr, listening.Gossip().Addr.String())
		})
	}
}

func TestAPortThatIsTakenForUDP(t *testing.T) {
	hostA := memnet.New().Host(ipA)
	_, err := hostA.ListenPacket(":32769") // The first that the host picks.
	require.NoError(t, err)

	_, err = Listen(Config{Bind: "127.0.0.1:32769", Network: hostA})
	require.ErrorContains(t, err, "address already in use: set Bind")
	assert.Equal(t, "127.0.0.1:32770", start(t, hostA, Config{Bind: "127.0.0.1:0"}).Addr())
	_, err = hostA.Listen(":32769")
	assert.NoError(t, err, "neither try kept the TCP port")
}

func TestTheLargestHelloFits(t *testing.T) {
	simulate(t, func(t *testing.T, network *memnet.Network) {
		cfg := withSecret(Config{Cluster: strings.Repeat("c", 128), AcceptSecrets: slices.Repeat([]string{otherSecret}, maxAcceptSecrets)})
		requireVerdict(t, start(t, network.Host("fd00:1111:2222:3333:4444:5555:6666:7777"), cfg), start(t, network.Host(ipB), cfg), 0, "")
	})
}
