// Package jsonschema checks JSON payloads against their schemas.
package jsonschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// Format is JSON Schema.
var Format = &schemaregistry.Format{Name: "json_schema", Type: sr.TypeJSON, Compile: compile}

// base is where a schema without an $id is taken to be.
var base = &url.URL{Scheme: "registry", Path: "/"}

type schema struct {
	compiled *validator.Schema
	text     string
}

func compile(s schemaregistry.Source) (schemaregistry.Schema, error) {
	c := validator.NewCompiler()
	c.DefaultDraft(validator.Draft7) // as in Confluent's registry
	c.UseLoader(imports(s.Imports))  // the default one reads files
	root, err := validator.UnmarshalJSON(strings.NewReader(s.Text))
	if err == nil {
		err = c.AddResource(base.String(), root)
	}
	var compiled *validator.Schema
	if err == nil {
		compiled, err = c.Compile(base.String())
	}
	if err != nil {
		return nil, fmt.Errorf("not a JSON Schema: %s", oneLine(err))
	}
	return &schema{compiled, s.Text}, nil
}

type imports []schemaregistry.Import

// Load gets a name that was resolved against some schema's $id, so it takes the longest that fits the end.
func (all imports) Load(address string) (any, error) {
	var best schemaregistry.Import
	for _, i := range all {
		if (address == i.Name || strings.HasSuffix(address, "/"+strings.TrimLeft(i.Name, "./"))) && len(i.Name) > len(best.Name) {
			best = i
		}
	}
	if best.Name == "" {
		return nil, errors.New("it is not among the schema's references in the registry, and nothing is fetched from elsewhere")
	}
	return validator.UnmarshalJSON(strings.NewReader(best.Text))
}

func oneLine(err error) string {
	return fmt.Sprintf("%.400s", strings.Join(strings.Fields(err.Error()), " "))
}

// Read checks the payload against the reader's schema alone: JSON needs no other to be understood.
func (s *schema) Read(_ schemaregistry.Schema, payload []byte) ([]byte, error) {
	return s.Write(nil, payload)
}

func (s *schema) Write(dst, value []byte) ([]byte, error) {
	if err := measure(value); err != nil {
		return nil, err
	}
	v, err := validator.UnmarshalJSON(bytes.NewReader(value))
	if err != nil {
		return nil, err
	}
	if err := s.compiled.Validate(v); err != nil {
		if invalid, ok := errors.AsType[*validator.ValidationError](err); ok && len(invalid.Causes) > 0 {
			err = invalid.Causes[0]
		}
		return nil, fmt.Errorf("it does not fit its schema: %s", oneLine(err))
	}
	return append(dst, value...), nil
}

// The validator makes an exact fraction of each number, which for 1e999999 is large.
const maxNumber, maxExponent = 800, 3

func measure(value []byte) error {
	if len(value) > schemaregistry.MaxJSON {
		return schemaregistry.ErrJSON
	}
	d := json.NewDecoder(bytes.NewReader(value))
	d.UseNumber()
	for values, depth := 0, 0; values == 0 || depth > 0; {
		token, err := d.Token()
		if err != nil {
			return fmt.Errorf("it is not JSON: %w", err)
		}
		switch token {
		case json.Delim(']'), json.Delim('}'):
			depth--
			continue
		case json.Delim('['), json.Delim('{'):
			depth++
		}
		number, _ := token.(json.Number)
		_, exponent, _ := strings.Cut(strings.ToLower(string(number)), "e")
		switch values++; {
		case values > schemaregistry.MaxValues:
			return schemaregistry.ErrValues
		case depth > schemaregistry.MaxDepth:
			return schemaregistry.ErrDepth
		case len(number) > maxNumber || len(strings.TrimLeft(exponent, "+-0")) > maxExponent:
			return fmt.Errorf("the number %.40s has too many digits", number)
		}
	}
	return nil
}
