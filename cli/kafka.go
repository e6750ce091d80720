package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/files/access"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/sasl"
	"github.com/levada-streams/levada/sasl/mskiam"
)

// kafkaFlags are those of kafkaOptions and addTopicFlags.
var kafkaFlags = []string{
	"brokers", "tls", "tls-ca", "tls-cert", "tls-key", "sasl", "sasl-user", "sasl-password-file", "sasl-token-file", "sasl-without-tls",
	"oauth-url", "oauth-client-id", "oauth-secret-file", "oauth-scope", "aws-region", "replication", "topic-setting",
}

// kafkaOptions say how to reach Kafka, for every command that does. No flag takes a secret: others can list a process's arguments.
type kafkaOptions struct {
	brokers addresses

	tls                       bool
	caFile, certFile, keyFile string

	mechanism, user, passwordFile, tokenFile string
	tokenURL, clientID, secretFile           string
	scopes                                   []string
	region                                   string
	withoutTLS                               bool
}

// addFlags takes the help of --brokers.
func (o *kafkaOptions) addFlags(flags *pflag.FlagSet, brokers string) {
	flags.Var(&o.brokers, "brokers", brokers)
	flags.BoolVar(&o.tls, "tls", false, "reach the brokers over TLS; the other --tls flags imply it")
	flags.StringVar(&o.caFile, "tls-ca", "", "the `PATH` of the authority that signs the brokers' certificates (default the system's)")
	flags.StringVar(&o.certFile, "tls-cert", "", "the `PATH` of a client certificate, for mutual TLS")
	flags.StringVar(&o.keyFile, "tls-key", "", "the `PATH` of that certificate's key")
	flags.StringVar(&o.mechanism, "sasl", "", "log in with this `MECHANISM`: plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam")
	flags.StringVar(&o.user, "sasl-user", "", "the user's `NAME`, for plain and scram")
	flags.StringVar(&o.passwordFile, "sasl-password-file", "", "the `PATH` of the user's password; or put the password in LEVADA_SASL_PASSWORD")
	flags.StringVar(&o.tokenFile, "sasl-token-file", "", "the `PATH` of a token for oauthbearer, read again for each login")
	flags.BoolVar(&o.withoutTLS, "sasl-without-tls", false, "let a password or token go unencrypted to brokers that are not on loopback")
	flags.StringVar(&o.tokenURL, "oauth-url", "", "the `URL` of an endpoint that gives tokens for oauthbearer")
	flags.StringVar(&o.clientID, "oauth-client-id", "", "the client's `ID` at that endpoint")
	flags.StringVar(&o.secretFile, "oauth-secret-file", "", "the `PATH` of the client's secret; or put the secret in LEVADA_OAUTH_SECRET")
	flags.StringArrayVar(&o.scopes, "oauth-scope", nil, "a `SCOPE` to ask for; may be repeated")
	flags.StringVar(&o.region, "aws-region", "", "the `REGION` for aws-msk-iam (default that in the brokers' names, or else AWS_REGION or the profile's)")
}

// applyTo sets the brokers, TLS and the login, from the files that the flags name.
func (o *kafkaOptions) applyTo(c *actors.Config) (err error) {
	c.Brokers = o.brokers
	if c.TLS, err = o.readTLS(); err != nil {
		return err
	}
	if c.SASL, err = o.login(); o.withoutTLS {
		c.SASL, c.Sarama = nil, c.SASL
	}
	return err
}

// connect returns a client, which the caller must close.
func (o *kafkaOptions) connect() (*kafka.Client, error) {
	if len(o.brokers) == 0 {
		return nil, errNoBrokers
	}
	var c actors.Config
	if err := o.applyTo(&c); err != nil {
		return nil, err
	}
	return connectAs(c)
}

// connect reaches brokers that need no TLS or login.
func connect(brokers []string) (*kafka.Client, error) {
	return connectAs(actors.Config{Brokers: brokers})
}

// connectAs returns a client that gives up on an outage.
func connectAs(c actors.Config) (*kafka.Client, error) {
	client, err := kafka.New(kafka.Config{
		Brokers: c.Brokers, ClientID: c.ID, TLS: c.TLS, SASL: c.SASL, Sarama: c.Sarama, Impatient: true, Logger: newLogger(slog.LevelWarn),
	})
	if err != nil {
		return nil, mistake{err}
	}
	return client, nil
}

// readRoots reads the authorities in the file that a flag names. Without one it gives nil, which stands for the system's.
func readRoots(flag, path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, mistakef("%s: %w", flag, err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, mistakef("%s: %s holds no certificate in PEM", flag, path)
	}
	return roots, nil
}

func (o *kafkaOptions) readTLS() (*tls.Config, error) {
	if !o.tls && o.caFile+o.certFile+o.keyFile == "" {
		return nil, nil
	}
	roots, err := readRoots("--tls-ca", o.caFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	if o.certFile+o.keyFile == "" {
		return config, nil
	}
	if o.certFile == "" || o.keyFile == "" {
		return nil, mistakef("mutual TLS needs both --tls-cert and --tls-key")
	}
	current, err := readCertificate("--tls-cert", o.certFile, "--tls-key", o.keyFile)
	if err != nil {
		return nil, err
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return current(), nil }
	return config, nil
}

// readCertificate returns a function that reads it again, since certificates are renewed under a running job.
func readCertificate(certFlag, certFile, keyFlag, keyFile string) (current func() *tls.Certificate, err error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, mistakef("%s and %s must be in PEM, and the key not encrypted: %w", certFlag, keyFlag, err)
	}
	return func() *tls.Certificate {
		if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil { // for a moment the two files may not match
			return &renewed
		}
		return &first
	}, nil
}

var passwordLogins = map[string]func(user, password string) sasl.Login{
	"plain": sasl.Plain, "scram-sha-256": sasl.SCRAMSHA256, "scram-sha-512": sasl.SCRAMSHA512,
}

func (o *kafkaOptions) login() (sasl.Login, error) {
	mechanism := strings.ToLower(o.mechanism)
	byPassword, byEndpoint := o.user+o.passwordFile != "", o.tokenURL+o.clientID+o.secretFile != "" || len(o.scopes) > 0
	switch login := passwordLogins[mechanism]; {
	case mechanism == "aws-msk-iam" && (byPassword || byEndpoint || o.tokenFile != ""):
		return nil, mistakef("--sasl aws-msk-iam finds AWS's credentials itself: it takes no user, no token and no --oauth flag")
	case mechanism == "aws-msk-iam":
		return mskiam.Login(cmp.Or(o.region, regionOf(o.brokers)), nil), nil
	case o.region != "":
		return nil, mistakef("--aws-region goes with --sasl aws-msk-iam")
	case mechanism == "" && !byPassword && !byEndpoint && o.tokenFile == "":
		return nil, nil
	case login == nil && mechanism != "oauthbearer":
		return nil, mistakef("a login needs --sasl with plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam")
	case login != nil && (o.user == "" || byEndpoint || o.tokenFile != ""):
		return nil, mistakef("--sasl %s needs --sasl-user and a password, and takes no token and no --oauth flag", mechanism)
	case login != nil:
		password, err := readCredential("--sasl-password-file", o.passwordFile, "LEVADA_SASL_PASSWORD")
		return login(o.user, password), err
	case !byPassword && !byEndpoint && o.tokenFile != "":
		return sasl.TokenFile(o.tokenFile), nil
	case !byPassword && o.tokenFile == "" && o.tokenURL != "" && o.clientID != "":
		secret, err := readCredential("--oauth-secret-file", o.secretFile, "LEVADA_OAUTH_SECRET")
		return sasl.ClientCredentials(o.tokenURL, o.clientID, secret, o.scopes...), err
	}
	return nil, mistakef("--sasl oauthbearer needs either --sasl-token-file, or --oauth-url with --oauth-client-id; it takes no user")
}

var mskBroker = regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?\.?:\d+$`)

// regionOf returns the region in the first name that is an MSK broker's, or "".
func regionOf(brokers []string) string {
	for _, broker := range brokers {
		if found := mskBroker.FindStringSubmatch(strings.ToLower(broker)); found != nil {
			return found[1]
		}
	}
	return ""
}

// readCredential returns what a file holds before its last line break, or else a variable's value.
func readCredential(flag, path, variable string) (string, error) {
	if path == "" {
		if os.Getenv(variable) == "" {
			return "", mistakef("the login needs %s PATH, or the variable %s", flag, variable)
		}
		return os.Getenv(variable), nil
	}
	text, err := access.Secret(path, maxSecret)
	if err != nil {
		return "", mistakef("%s: %w", flag, err)
	}
	secret := strings.TrimRight(text, "\r\n")
	if secret == "" {
		return "", mistakef("%s: the file is empty", flag)
	}
	return secret, nil
}
