package cli

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/rig"
)

const securedPipeline = `
app: secured
on_error: {dead_letter: dead}
sources: {in: {}}
steps:
  - to: out
`

func TestEveryCommandTakesTLSAndALogin(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	certificates, err := apachekafka.NewCertificates(dir)
	rig.Must(t, err)
	broker := rig.Fake(t, 1, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "ann", " s3cret"), kfake.TLS(&tls.Config{
		Certificates: []tls.Certificate{certificates.Broker}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: certificates.Roots,
	}))
	password, job := filepath.Join(dir, "password"), filepath.Join(dir, "job.yaml")
	rig.Must(t, os.WriteFile(password, []byte(" s3cret\r\n"), 0o600))
	rig.Must(t, os.WriteFile(job, []byte(securedPipeline), 0o600))
	secured := func(args ...string) call {
		return levada(args...).with("--brokers", broker.ListenAddrs()[0], "--sasl", "scram-sha-512", "--sasl-user", "ann",
			"--tls-ca", certificates.AuthorityFile, "--tls-cert", certificates.ClientFile, "--tls-key", certificates.ClientFile)
	}
	for _, args := range [][]string{
		{"produce", "in"}, {"check", job}, {"run", job, "--state-dir", dir, "--until-end", "--replication", "1", "--topic-setting", "segment.ms=3600000"},
		{"redrive", job}, {"reset", job, "--yes"},
	} {
		secured(args...).with("--sasl-password-file", password).reading(`{"n":7}`).exits(t, 0)
	}
	consume := secured("consume", "out", "--until-end")
	consume.env = []string{"LEVADA_SASL_PASSWORD= s3cret"}
	if out := consume.exits(t, 0).stdout.String(); !strings.Contains(out, `{"n":7}`) {
		t.Errorf("consume printed %q", out)
	}

	for want, wrong := range map[string]call{
		"or the variable LEVADA_SASL_PASSWORD": secured("consume", "out"),
		"the file cannot be read":              secured("consume", "out", "--sasl-password-file", "s3cret"),
		"takes no token":                       secured("consume", "out", "--sasl-token-file", password),
		"cannot have retention.ms=5":           secured("run", job, "--state-dir", dir, "--sasl-password-file", password, "--topic-setting", "retention.ms=5"),
	} {
		if said := wrong.exits(t, 2).stderr.String(); !strings.Contains(said, want) || strings.Contains(said, "s3cret") {
			t.Errorf("got %q; want %q and no password", said, want)
		}
	}
}
