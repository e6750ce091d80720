package manual

import (
	"fmt"
	"testing"
)

// T stands in for the *testing.T that streamtest needs and an Example lacks.
// It has only the methods that a driver with its state in memory calls.
var T testing.TB = exampleT{}

type exampleT struct{ testing.TB }

func (exampleT) Helper()                           {}
func (exampleT) Cleanup(func())                    {}
func (exampleT) TempDir() string                   { return "" }
func (exampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
