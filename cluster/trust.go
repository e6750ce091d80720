package cluster

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"strconv"

	"github.com/levada-streams/levada/internal/files/access"
)

// stretching makes each guess at a secret cost some milliseconds, as the seal lets a reader of Kafka test guesses.
const stretching = 50_000

// trust is what a node shows to its peers and asks of them.
type trust struct {
	app, cluster fingerprint
	// The next three are made from the secret, and are empty without one.
	seal      string
	gossipKey []byte
	derived   *tls.Config
	// own holds the user's certificates, if any.
	own      *tls.Config
	proofKey []byte
}

type fingerprint [8]byte

func fingerprintOf(name string) fingerprint {
	sum := sha256.Sum256([]byte(name))
	return fingerprint(sum[:])
}

func newTrust(c Config, app, cluster string) (*trust, error) {
	t := &trust{app: fingerprintOf(app), cluster: fingerprintOf(cluster)}
	if c.TLS != nil {
		t.own = c.TLS.Clone()
		t.own.MinVersion, t.own.ClientAuth, t.own.NextProtos = tls.VersionTLS13, tls.RequireAndVerifyClientCert, nil
		t.own.SessionTicketsDisabled = true
		if t.own.ClientCAs == nil {
			t.own.ClientCAs = t.own.RootCAs
		}
	}
	if c.Secret == "" {
		return t, nil
	}
	root, err := pbkdf2.Key(sha256.New, c.Secret, []byte("levada cluster secret"), stretching, sha256.Size)
	if err != nil {
		return nil, err
	}
	t.seal = hex.EncodeToString(sign(root, "seal")[:8])
	// Apps that share a secret share no key.
	scoped := sign(root, strconv.Quote(app)+strconv.Quote(cluster))
	t.gossipKey, t.proofKey = sign(scoped, "gossip"), sign(scoped, "proof")
	t.derived, err = access.PinnedTLS(ed25519.NewKeyFromSeed(sign(scoped, "tls")), errOtherSecret)
	return t, err
}

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// guard returns what protects a connection. Gossip never uses the user's certificates: it dials IP addresses,
// which they need not name.
func (t *trust) guard(p purpose) (protection, *tls.Config) {
	var has protection
	if t.derived != nil {
		has = bySecret
	}
	if p == forCalls && t.own != nil {
		return has | byCertificate, t.own
	}
	return has, t.derived
}
