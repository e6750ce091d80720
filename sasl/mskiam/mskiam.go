// Package mskiam logs in to Amazon MSK with IAM, for the SASL field of actors.Config:
//
//	config.TLS = &tls.Config{}
//	config.SASL = mskiam.Login("eu-west-1", nil)
//
// It is apart from package sasl so that only the programs which use it link AWS's SDK.
package mskiam

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/sasl"
)

// timeout bounds the wait for credentials, and each request for them.
const timeout = 10 * time.Second

// Login logs in with OAUTHBEARER and a token that it signs for each connection. An empty region means that of
// AWS_REGION or the profile. Nil credentials mean those that AWS's SDK finds: in the environment, in the profile,
// or from the role of the pod, task or instance. They are kept until they expire.
//
// A source of credentials that is down is waited out. Any other failure is an error, unless a token was signed before.
func Login(region string, credentials aws.CredentialsProvider) sasl.Login {
	s := &tokenSigner{settings: sync.OnceValues(func() (aws.Config, error) { return load(region, credentials) })}
	return func(c *sarama.Config) {
		sasl.Token(s.token)(c)
		c.Net.SASL.TokenProvider = kafka.AdvisedTokens{
			TokenFunc: s.token,
			Advice:    "check the AWS region, this machine's clock, and that IAM allows its credentials kafka-cluster:Connect",
		}
	}
}

var regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// load reads the environment and the profile. It makes no request.
func load(region string, credentials aws.CredentialsProvider) (aws.Config, error) {
	const example = "such as eu-west-1 (--aws-region, AWS_REGION, or the argument of mskiam.Login)"
	settings, err := config.LoadDefaultConfig(context.Background(),
		config.WithRegion(region), config.WithCredentialsProvider(credentials), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(timeout)), config.WithDefaultsMode(aws.DefaultsModeLegacy))
	switch profile, missing := errors.AsType[config.SharedConfigProfileNotExistError](err); {
	case missing:
		return settings, fmt.Errorf("there is no AWS profile %q; check AWS_PROFILE", profile.Profile)
	case err != nil: // which may quote a variable or a line of a file
		return settings, errors.New("AWS's settings cannot be used; check the AWS_ variables and the profile, as with: aws configure list")
	case settings.Region == "":
		return settings, errors.New("MSK's IAM login needs the cluster's region, " + example)
	case !regionName.MatchString(settings.Region):
		return settings, errors.New("the AWS region must be a name " + example)
	}
	return settings, nil
}

type tokenSigner struct {
	settings func() (aws.Config, error)
	signed   atomic.Bool
}

func (s *tokenSigner) token(ctx context.Context) (string, error) {
	settings, err := s.settings()
	if err != nil {
		return "", kafka.Incurable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	token, _, err := signer.GenerateAuthTokenFromCredentialsProvider(ctx, settings.Region, settings.Credentials)
	if err == nil {
		s.signed.Store(true)
		return token, nil
	}
	cause, passing := explain(err)
	err = fmt.Errorf("no AWS credentials came: %s; check them, as with: aws sts get-caller-identity", cause)
	if !passing && !s.signed.Load() {
		err = kafka.Incurable(err)
	}
	return "", err
}
