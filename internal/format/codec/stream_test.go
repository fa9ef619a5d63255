package codec

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

func TestAControlWithNoStatusNeedsAGoodOneBeforeIt(t *testing.T) {
	var out, in Controls
	m := wire.Control{Kind: wire.Ping, From: &wire.Status{
		Member: wire.Member{Name: "a", Incarnation: 1, Addr: "10.0.0.1:7946"}, Lease: wire.MinLease,
	}}
	full, short := out.Encode(m), out.Encode(m)
	for _, before := range [][]byte{nil, {0xff}} {
		_, err := in.Decode(before)
		require.Error(t, err)
		_, err = in.Decode(short)
		require.ErrorContains(t, err, "status is missing")
		for _, data := range [][]byte{full, short, short} {
			got, err := in.Decode(data)
			require.NoError(t, err)
			require.Equal(t, m, got)
		}
	}
}
