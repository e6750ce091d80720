package apachekafka

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certificates are a new authority, and what it has signed for a broker on loopback and for a client.
type Certificates struct {
	Roots          *x509.CertPool
	Broker, Client tls.Certificate
	// These are PEM files. The last two each hold a key and its certificate.
	AuthorityFile, BrokerFile, ClientFile string
}

// NewCertificates writes the files to dir. The client's principal is User:CN=client.
func NewCertificates(dir string) (*Certificates, error) {
	c := &Certificates{
		Roots: x509.NewCertPool(), AuthorityFile: filepath.Join(dir, "authority.pem"),
		BrokerFile: filepath.Join(dir, "broker.pem"), ClientFile: filepath.Join(dir, "client.pem"),
	}
	authority, err := issue("authority", nil, c.AuthorityFile)
	if err != nil {
		return nil, err
	}
	c.Roots.AddCert(authority.Leaf)
	if c.Broker, err = issue("broker", &authority, c.BrokerFile); err != nil {
		return nil, err
	}
	c.Client, err = issue("client", &authority, c.ClientFile)
	return c, err
}

// issue makes an authority if there is no issuer. An authority's key is not written.
func issue(name string, issuer *tls.Certificate, path string) (c tls.Certificate, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return c, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	var file []byte
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	} else {
		der, err := x509.MarshalPKCS8PrivateKey(key)
		if err != nil {
			return c, err
		}
		file = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return c, err
	}
	c = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	if c.Leaf, err = x509.ParseCertificate(der); err != nil {
		return c, err
	}
	return c, os.WriteFile(path, append(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...), 0o600)
}
