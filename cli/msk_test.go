package cli

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/testing/rig"
)

func TestTheRegionIsReadFromTheBrokersNames(t *testing.T) {
	for broker, want := range map[string]string{
		"b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098":            "eu-west-1",
		"boot-abc123.c1.kafka-serverless.us-gov-east-1.amazonaws.com:9098": "us-gov-east-1",
		"B-2.kafka.us-east-1.c3.KAFKA.CN-NORTH-1.amazonaws.com.cn:9098":    "cn-north-1",
		"b-1.kafka.my-team-1.example.com:9098":                             "",
	} {
		equal(t, regionOf([]string{"localhost:9092", broker}), want)
	}
}

func TestACommandLogsInToMSK(t *testing.T) {
	t.Parallel()
	broker, tokens := rig.Fake(t, 1), new(transcript)
	for _, key := range []kmsg.Key{kmsg.SASLHandshake, kmsg.SASLAuthenticate} {
		broker.ControlKey(key.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
			if broker.KeepControl(); key == kmsg.SASLAuthenticate {
				token := regexp.MustCompile(`auth=Bearer ([\w-]*)`).FindSubmatch(r.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)[1]
				signed, _ := base64.RawURLEncoding.AppendDecode(nil, token)
				_, _ = tokens.Write(signed)
			}
			return r.ResponseKind(), nil, true
		})
	}
	produce, none := levada("produce", "in", "--brokers", broker.ListenAddrs()[0]), filepath.Join(t.TempDir(), "none")
	for _, v := range os.Environ() {
		if name, _, _ := strings.Cut(v, "="); strings.HasPrefix(name, "AWS_") {
			produce.env = append(produce.env, name+"=")
		}
	}
	produce.env = append(produce.env, "AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+none, "AWS_SHARED_CREDENTIALS_FILE="+none,
		"AWS_ACCESS_KEY_ID=AKIDMADEUP", "AWS_SECRET_ACCESS_KEY=s3cret", "AWS_REGION=us-east-2")
	for region, flags := range map[string][]string{"us-east-2": nil, "eu-west-1": {"--aws-region", "eu-west-1"}} {
		produce.with("--sasl", "aws-msk-iam").with(flags...).reading("{}").exits(t, 0)
		if !strings.Contains(tokens.String(), region+"%2Fkafka-cluster") {
			t.Errorf("no token was for %s: %s", region, tokens)
		}
	}
	produce.with("--sasl", "aws-msk-iam", "--sasl-user", "ann").exits(t, exitWrong).says("takes no user")
	produce.with("--aws-region", "eu-west-1").exits(t, exitWrong).says("goes with --sasl aws-msk-iam")
}
