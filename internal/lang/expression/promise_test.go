package expression

import (
	"maps"
	"testing"

	"github.com/levada-streams/levada/tools/promise"
)

// Most of the functions are expr's, so this also fails when a new version of it adds or drops one.
func TestPromisedNames(t *testing.T) {
	var lines []string
	config := configure(nil)
	maps.Copy(config.Functions, config.Builtins)
	for name := range config.Functions {
		if !config.Disabled[name] {
			lines = append(lines, "function "+name)
		}
	}
	for _, name := range promise.Constants(t, ".", "Variable") {
		lines = append(lines, "variable "+name)
	}
	promise.Check(t, "expressions.txt", lines)
}
