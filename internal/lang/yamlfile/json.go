package yamlfile

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)

// JSON returns n as data, and null if it does not exist. A number keeps its digits.
// What JSON would not take for a number, such as 007 or a date, is text.
func (n Node) JSON() jsonval.Value {
	var parts []string
	switch {
	case !n.Exists() || isNull(n.yaml):
		return jsonval.Null
	case n.IsList():
		for _, item := range n.List(n.Name) {
			parts = append(parts, string(item.JSON()))
		}
		return jsonval.Value("[" + strings.Join(parts, ",") + "]")
	case n.IsMapping():
		for _, field := range n.Entries() {
			parts = append(parts, string(jsonval.Quote(field.Name)+":"+field.JSON()))
		}
		return jsonval.Value("{" + strings.Join(parts, ",") + "}")
	}
	text, _ := n.file.expand(n.yaml.Value, n.line)
	switch plain := n.yaml.Style&^yaml.FlowStyle == 0; {
	case plain && jsonNumber.MatchString(text):
		return jsonval.Value(text)
	case plain && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		return jsonval.Value(strings.ToLower(text))
	}
	return jsonval.Quote(text)
}
