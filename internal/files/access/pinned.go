package access

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/big"
)

// PinnedTLS returns a configuration, for either end, that accepts only a peer who holds the same private key.
// With any other, the handshake fails with otherKey.
func PinnedTLS(key ed25519.PrivateKey, otherKey error) (*tls.Config, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("making a certificate from the secret: %w", err)
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // The key is checked below, in place of names and dates.
		VerifyConnection: func(s tls.ConnectionState) error {
			if public, ok := s.PeerCertificates[0].PublicKey.(ed25519.PublicKey); !ok || !public.Equal(key.Public()) {
				return otherKey
			}
			return nil
		},
	}, nil
}
