package plan

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	namePattern  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,119}$`)
	topicPattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
)

// CheckName returns an error for what cannot be the name of a job or of its state.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q cannot be a name: use 1 to 120 letters, digits, '.', '_' and '-', starting with a letter or digit", name)
	}
	return nil
}

// CheckTopic returns an error for what Kafka does not take as the name of a topic.
func CheckTopic(topic string) error {
	if !topicPattern.MatchString(topic) || strings.Trim(topic, ".") == "" {
		return fmt.Errorf("%q cannot be a topic's name: use 1 to 249 letters, digits, '.', '_' and '-'", topic)
	}
	return nil
}
