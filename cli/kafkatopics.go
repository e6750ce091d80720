package cli

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/levada-streams/levada/actors"
)

// addTopicFlags adds the flags that say how a job's topics are created.
func addTopicFlags(flags *pflag.FlagSet, c *actors.Config) {
	flags.IntVar(&c.Replication, "replication", 0, "give each topic that the job creates `N` replicas (default the brokers', or up to 3 where that is 1)")
	flags.Var((*topicSettings)(&c.TopicSettings), "topic-setting", "a setting for new internal topics, such as min.insync.replicas=2; may be repeated")
}

type topicSettings map[string]string

func (s *topicSettings) Type() string   { return "NAME=VALUE,..." }
func (s *topicSettings) String() string { return "" }

func (s *topicSettings) Set(text string) error {
	if *s == nil {
		*s = topicSettings{}
	}
	var name string
	for part := range strings.SplitSeq(text, ",") {
		switch key, value, named := strings.Cut(part, "="); {
		case named && strings.TrimSpace(key) != "":
			name = strings.TrimSpace(key)
			(*s)[name] = value
		case !named && name != "": // the value is a list
			(*s)[name] += "," + part
		default:
			return errors.New("give NAME=VALUE, such as min.insync.replicas=2")
		}
	}
	return nil
}
