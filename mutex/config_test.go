package mutex_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
	"github.com/peerlock/peerlock/mutex"
)

func TestBadConfigNamesTheSetting(t *testing.T) {
	nobody := func(context.Context) ([]string, error) { return nil, nil }
	onNetwork(t, func(t *cluster) {
		for want, change := range map[string]option{
			"Name has 129 bytes":      func(c *mutex.Config) { c.Name = strings.Repeat("x", 129) },
			`Name is "a\x1b[2J"`:      func(c *mutex.Config) { c.Name = "a\x1b[2J" },
			"Cluster":                 func(c *mutex.Config) { c.Cluster = strings.Repeat("x", 129) },
			"Bind":                    func(c *mutex.Config) { c.Bind = "10.0.0.1:port" },
			"Advertise":               func(c *mutex.Config) { c.Advertise = "0.0.0.0" },
			`Join entry "http://b"`:   func(c *mutex.Config) { c.Join = []string{"http://b"} },
			"Expect is -1":            func(c *mutex.Config) { c.Expect = -1 },
			"Expect is 65":            func(c *mutex.Config) { c.Expect = 65 },
			"Expect is 0 and Join is": func(c *mutex.Config) { c.Expect, c.Join = 0, []string{" "} },
			"Algorithm is 2":          func(c *mutex.Config) { c.Algorithm = 2 },
			"Lease is 5ns":            func(c *mutex.Config) { c.Lease = 5 },
			"Lease is 2h":             func(c *mutex.Config) { c.Lease = 2 * time.Hour },
			"RecoverAfter is 1s":      func(c *mutex.Config) { c.RecoverAfter = time.Second },
			"Roster and Expect":       func(c *mutex.Config) { c.Roster = nobody },
			"Roster and RecoverAfter": func(c *mutex.Config) { c.Roster, c.Expect, c.RecoverAfter = nobody, 0, time.Minute },
			"Insecure":                func(c *mutex.Config) { c.Insecure = false },
			"Secret":                  func(c *mutex.Config) { c.Secret = "short" },
			"AcceptSecrets":           func(c *mutex.Config) { c.AcceptSecrets = []string{"a secret with no Secret"} },
			"TLS":                     func(c *mutex.Config) { c.TLS = &tls.Config{} },
		} {
			node, err := mutex.Start(t.config("a", change))
			if !assert.ErrorContains(t, err, want) && err == nil {
				require.NoError(t, node.Close())
			}
		}
	})
}

func TestConfigAsPeopleTypeIt(t *testing.T) {
	onNetwork(t, func(t *cluster) {
		t.form(func(c *mutex.Config) {
			c.Join = map[string][]string{
				"a": strings.Split("10.0.0.1, 10.0.0.2:7946\r\n,", ","),
				"b": {`"10.0.0.2 10.0.0.1"`},
				"c": {"\ufeff# The seeds.\r\n10.0.0.3\r\n10.0.0.1\r\n"},
			}[c.Name]
			if c.Name += "\n"; c.Name == "c\n" {
				c.Name = ""
			}
		})
		require.Equal(t, []string{"10.0.0.3:7946", "a", "b"}, t.a.Members())
	})
}

func TestAlgorithmsHaveTheirWireNumbers(t *testing.T) {
	require.EqualValues(t, wire.RicartAgrawala, mutex.RicartAgrawala)
	require.EqualValues(t, wire.TokenRing, mutex.TokenRing)
}

func TestAlgorithmAsText(t *testing.T) {
	for text, want := range map[string]mutex.Algorithm{
		"RicartAgrawala": mutex.RicartAgrawala, "ricart-agrawala": mutex.RicartAgrawala, "RA": mutex.RicartAgrawala,
		"TOKEN_RING": mutex.TokenRing, "Token Ring\r\n": mutex.TokenRing, "ring": mutex.TokenRing,
	} {
		got := mutex.Algorithm(9)
		require.NoError(t, got.UnmarshalText([]byte(text)))
		require.Equal(t, want, got)
	}
	require.ErrorContains(t, new(mutex.Algorithm).UnmarshalText([]byte("paxos")), "use ricart-agrawala or token-ring")

	text, err := json.Marshal([]mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing})
	require.NoError(t, err)
	require.JSONEq(t, `["ricart-agrawala", "token-ring"]`, string(text))
	require.ErrorContains(t, errorOf(json.Marshal(mutex.Algorithm(9))), "Algorithm(9)")
}
