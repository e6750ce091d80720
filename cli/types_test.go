package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// typedFile has its source on line 3, and its steps from line 5.
func typedFile(t *testing.T, source string, steps ...string) string {
	return writeFile(t, "job.yaml", fmt.Sprintf("app: typed\nsources:\n  in: {%s}\nsteps:\n  - %s\n", source, strings.Join(steps, "\n  - ")))
}

// complaints returns all that a call says, without the folder of its file.
func (c call) complaints(t *testing.T, code int) string {
	t.Helper()
	return strings.ReplaceAll(c.exits(t, code).stderr.String(), strings.TrimSuffix(c.args[1], "job.yaml"), "")
}

func TestFilesGiveTypes(t *testing.T) {
	t.Parallel()
	const rows, misfit = `{"name":"a","to":{"city":"Oslo"}} {"name":"b","to":null,"n":1}`, "the pipeline file does not fit its data:\n"
	file := typedFile(t, "", "filter: value.name > 3", "map: value.to?.cty ?? value.to?.zip", "to: out")
	mistakes := misfit + "job.yaml:5: filter: value.name is text and 3 is a number, but > needs two numbers or two texts: " +
		"float() and string() turn one into the other\n" +
		`job.yaml:6: map: value.to has no field "cty": did you mean "city"? If not, write get(value.to, "cty")` + "\n"
	levada("check", file).exits(t, 0)
	for _, command := range []string{"check", "run"} {
		equal(t, levada(command, file, "--input", "in=-").reading(rows).complaints(t, exitWrong), "levada: "+mistakes)
	}
	levada("check", file, "--input", "in=-").reading(rows+`{"name":4,"to":{"cty":1}}`).exits(t, 0)

	// The rows that a job writes to its own source are in no file.
	levada("check", typedFile(t, "", "filter: value.name > 3", "map: '{name: 1}'", "to: in"), "--input", "in=-").reading(rows).exits(t, 0)

	skipping := writeFile(t, "job.yaml", "app: a\nsources: {in: {}}\non_error: skip\nsteps: [filter: value.name > 3, to: out]")
	levada("run", skipping, "--input", "in=-").reading(rows).exits(t, 0).says("2 skipped")
}

func TestADeclarationIsHeldToTheFiles(t *testing.T) {
	t.Parallel()
	run := levada("run", typedFile(t, "key: value.zip, fields: {zip: text, n: number, later: bool}", `map: value.zip + "!"`, "to: out"), "--input", "in=-")
	equal(t, run.reading("zip,n,more\n150,1,x\n").exits(t, 0).pairs(), []string{`"150"="150!"`})
	equal(t, run.reading("zip,n\n150,x\n").complaints(t, exitWrong),
		"levada: the pipeline file does not fit its data:\njob.yaml:3: fields: in the files, value.n is text, but the declaration takes a number\n")
}

func TestSchemasGiveTypes(t *testing.T) {
	t.Parallel()
	steps := []string{"map: '{totl: value.amout, id: value.id > (value.fee ?? 0)}'",
		fmt.Sprintf("to: {topic: out, format: protobuf, schema: %q}", writeFile(t, "total.proto", totalSchema))}
	misspelt := `job.yaml:5: map: value has no field "amout": did you mean "amount"?` + "\n"
	equal(t, levada("check", typedFile(t, "format: avro, schema: "+writeFile(t, "in.avsc", paymentSchema), steps...)).complaints(t, exitWrong),
		"levada: the pipeline file cannot be run:\n"+misspelt+
			`job.yaml:6: to: value has the field "totl", which the schema of out lacks: did you mean "total"?`+"\n"+
			"job.yaml:6: to: value.id is true or false, but the schema of out takes a number or text\n")

	registry := srfake.New()
	defer registry.Close()
	check := levada("check", typedFile(t, "format: avro", steps[0], "to: out"), "--registry", registry.URL())
	check.exits(t, 0) // the subject has no schema yet
	registry.SeedSchema("in-value", 1, 1, sr.Schema{Schema: paymentSchema})
	equal(t, check.complaints(t, exitWrong), "levada: the pipeline file does not fit its data:\n"+misspelt)

	check.args[1] = typedFile(t, "format: avro", "map: '{fee: value.fee ?? 0, who: value.account}'", "to: out")
	p := check.with("--graph").exits(t, 0)
	p.says(`job.yaml:5: map: value has no field "fee", so that is null in every record`)
	if want := "key text, value {fee: any, who: text}\n"; !strings.Contains(p.stdout.String(), want) {
		t.Errorf("the plan lacks %q:\n%s", want, p.stdout.String())
	}
}
