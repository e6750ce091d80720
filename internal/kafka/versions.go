package kafka

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/IBM/sarama"
)

// sarama lowers each request to the version that its broker speaks, and drops the newer fields in silence.
// Of those that Levada relies on, the topic id in Metadata came last, in Kafka 2.8: a broker that has it has the rest.
const metadataWithIDs = 10

const need = "Levada needs Kafka 2.8 or later, with topic ids and transactions"

var (
	errTooOld = permanent(errors.New("the broker is too old to tell a topic from an earlier one of its name: " + need))
	errNoID   = permanent(errors.New("the brokers give the topic no id, as they do while inter.broker.protocol.version is under 2.8: " + need))
)

// explainUnsupported adds the need to sarama's error for a request that the broker does not have.
func explainUnsupported(err error) error {
	if errors.Is(err, sarama.ErrUnsupportedVersion) {
		return fmt.Errorf("%s: %w", need, err)
	}
	return err
}

// futureLimit is the topic setting for how far ahead of the broker's clock a record may be dated.
const futureLimit = "message.timestamp.after.max.ms"

func refusesSettings(err error) bool {
	return errors.Is(err, sarama.ErrInvalidConfig) || errors.Is(err, sarama.ErrPolicyViolation) || errors.Is(err, sarama.ErrInvalidRequest)
}

// dropOptional takes out the optional setting that a refusal names, or else the first, and reports whether there was one.
// One that lifts the limit on future times is always optional: Kafka before 3.6 has neither.
func dropOptional(settings map[string]*string, optional []string, refusal string) bool {
	if ms := settings[futureLimit]; ms != nil && *ms == strconv.FormatInt(math.MaxInt64, 10) {
		optional = append(slices.Clip(optional), futureLimit)
	}
	left := slices.DeleteFunc(slices.Clone(optional), func(name string) bool { return settings[name] == nil })
	if len(left) == 0 {
		return false
	}
	named := slices.IndexFunc(left, func(name string) bool { return strings.Contains(refusal, name) })
	delete(settings, left[max(named, 0)])
	return true
}
