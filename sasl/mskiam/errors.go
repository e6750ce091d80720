package mskiam

import (
	"context"
	"errors"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go"
)

// errorCode is the form of AWS's own codes, such as AccessDenied.
var errorCode = regexp.MustCompile(`^([A-Z]+[a-z]+){1,6}$`)

// explain says why there are no credentials, and whether waiting may cure that. It never quotes the SDK,
// whose errors can hold a service's answer or all that a credential_process printed.
func explain(err error) (cause string, passing bool) {
	passing = errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) || errors.As(err, new(*retry.MaxAttemptsError)) ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err) == aws.TrueTernary
	source := "their source"
	if op, ok := errors.AsType[*smithy.OperationError](err); ok {
		if source = op.Service(); source == imds.ServiceID {
			return "there are none in the environment or the profile, and the instance's metadata gave none", passing
		}
	}
	switch answer, answered := errors.AsType[smithy.APIError](err); {
	case answered && errorCode.MatchString(answer.ErrorCode()):
		return source + " answered " + answer.ErrorCode(), passing
	case errors.As(err, new(*processcreds.ProviderError)):
		return "the profile's credential_process failed, or printed something else", passing
	case errors.As(err, new(*ssocreds.InvalidTokenError)):
		return "the profile's SSO session has ended", passing
	case passing:
		return source + " is out of reach, or busy", true
	}
	return source + " failed", false
}
