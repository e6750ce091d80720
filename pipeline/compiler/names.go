package compiler

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/levada-streams/levada/internal/lang/yamlfile"
)

var (
	namePattern  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,119}$`)
	topicPattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
)

// checkedName reads a name that will be part of the names of topics and files.
func checkedName(n yamlfile.Node) string {
	name, ok := n.Text()
	if ok {
		checkName(n, name)
	}
	return name
}

func checkName(at yamlfile.Node, name string) {
	if err := CheckName(name); err != nil {
		at.Mistake("%v", err)
	}
}

// CheckName returns an error for what cannot be the name of a job or a step.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q cannot be a name: use 1 to 120 letters, digits, '.', '_' and '-', starting with a letter or digit", name)
	}
	return nil
}

func checkedTopic(n yamlfile.Node) string {
	topic, ok := n.Text()
	if ok && (!topicPattern.MatchString(topic) || strings.Trim(topic, ".") == "") {
		n.Mistake("%q cannot be a topic's name: use 1 to 249 letters, digits, '.', '_' and '-'", topic)
	}
	return topic
}
