package mskiam_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/sasl/mskiam"
)

// isolate leaves the SDK nothing of this machine's, and no way to AWS.
func isolate(t *testing.T, variables ...string) {
	for _, v := range os.Environ() {
		if name, _, _ := strings.Cut(v, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	none := filepath.Join(t.TempDir(), "none")
	for _, v := range append([]string{"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + none, "AWS_SHARED_CREDENTIALS_FILE=" + none}, variables...) {
		name, value, _ := strings.Cut(v, "=")
		t.Setenv(name, value)
	}
}

var madeUp = []string{"AWS_ACCESS_KEY_ID=AKIDMADEUP", "AWS_SECRET_ACCESS_KEY=s3cret", "AWS_SESSION_TOKEN=s3cret-session"}

// mockMSK lets in a token that is signed for the made-up key and eu-west-1. Its refusal repeats what it was sent.
func mockMSK(t *testing.T) []string {
	broker := rig.Fake(t, 1)
	broker.ControlKey(kmsg.SASLHandshake.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		return r.ResponseKind(), nil, true
	})
	broker.ControlKey(kmsg.SASLAuthenticate.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		token := regexp.MustCompile(`auth=Bearer ([\w-]*)`).FindSubmatch(r.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)[1]
		text, _ := base64.RawURLEncoding.DecodeString(string(token))
		_, parameters, _ := strings.Cut(string(text), "?")
		signed, _ := url.ParseQuery(parameters)
		answer := r.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if !regexp.MustCompile(`^AKIDMADEUP/\d+/eu-west-1/kafka-cluster/`).MatchString(signed.Get("X-Amz-Credential")) ||
			signed.Get("Action") != "kafka-cluster:Connect" || signed.Get("X-Amz-Security-Token") != "s3cret-session" || !signed.Has("X-Amz-Signature") {
			answer.ErrorCode, answer.ErrorMessage = int16(sarama.ErrSASLAuthenticationFailed), new(string(text))
		}
		return answer, nil, true
	})
	return broker.ListenAddrs()
}

func TestLoginsAndTheirMistakes(t *testing.T) {
	brokers := mockMSK(t)
	profile := filepath.Join(t.TempDir(), "config")
	rig.Must(t, os.WriteFile(profile, []byte("[default]\ncredential_process = echo s3cret\n"), 0o600))
	for _, c := range []struct {
		region    string
		variables []string
		want      string
	}{
		{"eu-west-1", append(madeUp, "AWS_REGION=us-east-1"), ""},
		{"", append(madeUp, "AWS_REGION=eu-west-1"), ""},
		{"us-east-1", madeUp, "check the AWS region"},
		{"", madeUp, "needs the cluster's region"},
		{"s3cret/", madeUp, "must be a name such as eu-west-1"},
		{"eu-west-1", nil, "there are none in the environment"},
		{"eu-west-1", []string{"AWS_PROFILE=billing"}, `no AWS profile "billing"`},
		{"eu-west-1", []string{"AWS_MAX_ATTEMPTS=s3cret"}, "settings cannot be used"},
		{"eu-west-1", []string{"AWS_CONFIG_FILE=" + profile}, "credential_process failed"},
	} {
		isolate(t, c.variables...)
		client, err := kafka.New(kafka.Config{Brokers: brokers, SASL: mskiam.Login(c.region, nil), Impatient: true, Logger: slog.New(slog.DiscardHandler)})
		rig.Must(t, err)
		_, err = client.Topics(t.Context(), "orders")
		client.Close()
		if said := fmt.Sprint(err); (err == nil) != (c.want == "") || !strings.Contains(said, c.want) || regexp.MustCompile("s3cret|gave up").MatchString(said) {
			t.Errorf("%q, %v: got %v; want %q at once, and no secret", c.region, c.variables, err, c.want)
		}
	}
}

func TestWhichFailuresOfCredentialsAreWaitedOut(t *testing.T) {
	isolate(t)
	var failure error
	login := mskiam.Login("eu-west-1", aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: "AKIDMADEUP", SecretAccessKey: "s3cret", CanExpire: true, Expires: time.Unix(1, 0)}, failure
	}))
	config := sarama.NewConfig()
	login(config)
	denied := &smithy.OperationError{ServiceID: "STS", Err: &smithy.GenericAPIError{Code: "AccessDenied", Message: "s3cret"}}
	for _, c := range []struct {
		failure   error
		want      string
		permanent bool
	}{
		{&net.OpError{Op: "dial", Err: errors.New("s3cret")}, "out of reach", false},
		{&smithy.GenericAPIError{Code: "Throttling"}, "answered Throttling", false},
		{denied, "STS answered AccessDenied", true},
		{nil, "<nil>", false},
		{denied, "STS answered AccessDenied", false},
	} {
		failure = c.failure
		_, err := config.Net.SASL.TokenProvider.Token()
		if said := fmt.Sprint(err); kafka.Permanent(err) != c.permanent || !strings.Contains(said, c.want) || strings.Contains(said, "s3cret") {
			t.Errorf("%v: got %v, permanent %v", c.failure, err, kafka.Permanent(err))
		}
	}
}

func TestOtherProgramsDoNotLinkTheSDK(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "..", "../../actors", "../../devbroker").Output()
	if err != nil || strings.Contains(string(packages), "github.com/aws/") {
		t.Errorf("%v:\n%s", err, packages)
	}
}
