package transport

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"math/big"
)

// A key holds everything that is derived from one secret and the cluster's name.
type key struct {
	id      uint64 // id identifies the key in a hello.
	tls     *tls.Config
	packets cipher.AEAD
}

func deriveKey(cluster, secret string) (key, error) {
	material, err := hkdf.Key(sha256.New, []byte(secret), []byte("peerlock keys 1"), cluster, 32+32+8)
	if err != nil {
		return key{}, err
	}
	block, err := aes.NewCipher(material[32:64])
	if err != nil {
		return key{}, err
	}
	k := key{id: binary.BigEndian.Uint64(material[64:])}
	if k.packets, err = cipher.NewGCMWithRandomNonce(block); err != nil {
		return key{}, err
	}
	k.tls, err = pinned(ed25519.NewKeyFromSeed(material[:32]))
	return k, err
}

// pinned returns a TLS configuration in which each end proves that it has the private key. No chain or date is checked,
// so a machine whose clock says 1970 can still connect.
func pinned(private ed25519.PrivateKey) (*tls.Config, error) {
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // VerifyConnection verifies the peer instead.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("its key does not come from the secret")
			}
			return nil
		},
	}, nil
}
