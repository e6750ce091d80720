// Package pipeline joins pipeline files and Go. [Func] gives a file's expressions a function of your own,
// and [Load] compiles a file for a program to run.
//
// This is the whole levada command, with one more function:
//
//	func main() {
//		cli.Main(pipeline.Func("twice", func(s string) (string, error) { return s + s, nil }))
//	}
package pipeline

import (
	"fmt"

	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/pipeline/compiler"
	"github.com/levada-streams/levada/streams"
)

// A Function is made by [Func], and given to cli.Main or to [Load]. Those report any mistake in it.
type Function = userfunc.Definition

// Func lets expressions call the Go function fn by a name, which no built-in function may have.
//
// fn returns one value, or a value and an error, and may be variadic. An error, a panic, or an argument that does not
// fit its parameter is a record error, which follows the file's on_error.
//
// Arguments and results are converted by the rules of encoding/json, with these differences:
//   - An integer takes a whole number however it is written, such as 5.0. It never takes a fraction.
//   - A number in an any is a json.Number, which keeps every digit.
//   - A time.Time also takes milliseconds since 1970, and a time.Duration is text such as "90s". This does not hold within
//     slices, maps and structs.
//   - Null gives nil to a pointer, a slice, a map or an any. If any other parameter is given null,
//     fn is not called, and the result is null. Within a slice, a map or a struct, such a null fails the record.
//     So does a missing field, unless it can be nil or is tagged omitempty or omitzero. A type that writes its zero as null takes both.
//   - A nil slice or map as the result is an empty one.
//
// fn is called from several goroutines at once, and may be called more than once for a record.
// Its result must depend on its arguments alone, or a replay will give another answer.
func Func(name string, fn any) Function { return userfunc.Define(name, fn) }

// Load compiles the pipeline file at path, for actors.New or streamtest.New. Its error lists every mistake, one a line.
//
// The topology is complete, so add no operators to it. It does not hold the file's app: give that name as the
// ID of actors.Config. A file with a format that needs a schema registry is refused, since only cli.Main can name one.
func Load(path string, functions ...Function) (*streams.Topology, error) {
	p, err := compiler.Load(path, functions...)
	if err != nil {
		return nil, err
	}
	if err := p.UseRegistry(nil); err != nil {
		return nil, fmt.Errorf("%w, which pipeline.Load cannot name: run the file with cli.Main and --registry", err)
	}
	return p.Topology, nil
}
