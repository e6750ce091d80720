package sasl_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/sasl"
)

// secret would change under SASLprep.
const secret = "s3cret\u00a0é"

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if !kafka.Permanent(err) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v; want a permanent error with %q and no secret", err, cause)
	}
}

func TestLoginsAndMisfits(t *testing.T) {
	t.Parallel()
	certificates, err := apachekafka.NewCertificates(t.TempDir())
	rig.Must(t, err)
	serving := &tls.Config{Certificates: []tls.Certificate{certificates.Broker}}
	login := rig.Fake(t, 1, kfake.TLS(serving), kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", secret),
		kfake.Superuser("SCRAM-SHA-256", "ann", secret), kfake.Superuser("SCRAM-SHA-512", "ann", secret)).ListenAddrs()
	serving = serving.Clone()
	serving.ClientAuth, serving.ClientCAs = tls.RequireAndVerifyClientCert, certificates.Roots
	mutual := rig.Fake(t, 1, kfake.TLS(serving)).ListenAddrs()
	trusting := &tls.Config{RootCAs: certificates.Roots}
	down, err := apachekafka.FreeAddrs(1)
	rig.Must(t, err)

	for _, c := range []struct {
		kafka.Config
		want string
	}{
		{kafka.Config{Brokers: login, TLS: trusting, SASL: sasl.Plain("ann", secret)}, ""},
		{kafka.Config{Brokers: login, TLS: trusting, SASL: sasl.SCRAMSHA256("ann", secret)}, ""},
		{kafka.Config{Brokers: login, TLS: trusting, SASL: sasl.SCRAMSHA512("ann", secret)}, ""},
		{kafka.Config{Brokers: mutual, TLS: &tls.Config{RootCAs: certificates.Roots, Certificates: []tls.Certificate{certificates.Client}}}, ""},
		{kafka.Config{Brokers: mutual, TLS: trusting}, "may need a client certificate"},
		{kafka.Config{Brokers: login, TLS: trusting}, "expects a SASL login"},
		{kafka.Config{Brokers: login}, "expects TLS"},
		{kafka.Config{Brokers: append(login, down...), TLS: &tls.Config{}}, "certificate is not trusted"},
	} {
		c.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
		client, err := kafka.New(c.Config)
		rig.Must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		if _, err = client.Topics(ctx, "orders"); c.want != "" {
			wantRefusal(t, err, c.want)
		} else if err != nil {
			t.Error(err)
		}
		cancel()
		client.Close()
	}
}

func tokensOf(login sasl.Login) func() (string, error) {
	config := sarama.NewConfig()
	login(config)
	return func() (string, error) {
		token, err := config.Net.SASL.TokenProvider.Token()
		if err != nil {
			return "", err
		}
		return token.Token, nil
	}
}

func TestATokenFileIsReadForEachLogin(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	get := tokensOf(sasl.TokenFile(path))
	_, err := tokensOf(sasl.TokenFile("s3cret"))() // the token in place of its path
	wantRefusal(t, err, "no such file")
	rig.Must(t, os.WriteFile(path, []byte(`{"token": "s3cret"}`), 0o600))
	_, err = get()
	wantRefusal(t, err, "must hold one bearer token")
	for _, want := range []string{"first", "", "second"} {
		rig.Must(t, os.WriteFile(path, []byte(want+"\n"), 0o600))
		if got, err := get(); got != want || (err != nil) != (want == "") || kafka.Permanent(err) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

// issuer is a token endpoint that repeats the secret in every failure.
type issuer struct {
	url           string
	down          atomic.Bool
	asked, issued atomic.Int64
}

func newIssuer(t *testing.T, seconds int) *issuer {
	i := &issuer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.asked.Add(1)
		w.Header().Set("Content-Type", "application/json")
		switch user, password, _ := r.BasicAuth(); {
		case i.down.Load():
			http.Error(w, "s3cret", http.StatusServiceUnavailable)
		case user != "billing" || password != "s3cret" || r.FormValue("scope") != "kafka":
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error": "invalid_client", "error_description": "s3cret"}`)
		default:
			fmt.Fprintf(w, `{"access_token": "t%d", "expires_in": %d}`, i.issued.Add(1), seconds)
		}
	}))
	t.Cleanup(server.Close)
	i.url = server.URL
	return i
}

func TestATokenIsSharedAndOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	i := newIssuer(t, 2)
	i.down.Store(true)
	get := tokensOf(sasl.ClientCredentials(i.url, "billing", "s3cret", "kafka"))
	if _, err := get(); err == nil || kafka.Permanent(err) || !strings.Contains(err.Error(), "503") || strings.Contains(err.Error(), "s3cret") {
		t.Fatalf("got %v, want a passing error with the status and no secret", err)
	}
	i.down.Store(false)
	for _, want := range []string{"t1", "t2"} {
		kafkatest.Wait(t, "token "+want, func() bool { got, _ := get(); return got == want })
	}

	i = newIssuer(t, 3600)
	get = tokensOf(sasl.ClientCredentials(i.url, "billing", "s3cret", "kafka"))
	for range 3 {
		if got, err := get(); got != "t1" || i.asked.Load() != 1 {
			t.Fatalf("got %q, %v after %d requests; want t1 after one", got, err, i.asked.Load())
		}
		i.down.Store(true)
	}
}

func TestWrongClientCredentials(t *testing.T) {
	url := newIssuer(t, 60).url
	for url, cause := range map[string]string{
		url: `401 Unauthorized (invalid_client) to client "billing"`,
		strings.Replace(url, "//", "//billing:s3cret@", 1): "no user or password",
		strings.Replace(url, "http", "ftp", 1):             "begins with http",
	} {
		_, err := tokensOf(sasl.ClientCredentials(url, "billing", "s3cret-of-old", "kafka"))()
		wantRefusal(t, err, cause)
	}
}
