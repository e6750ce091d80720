package compiler

import (
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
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
	if err := plan.CheckName(name); err != nil {
		at.Mistake("%v", err)
	}
}

func checkedTopic(n yamlfile.Node) string {
	topic, ok := n.Text()
	if err := plan.CheckTopic(topic); ok && err != nil {
		n.Mistake("%v", err)
	}
	return topic
}
