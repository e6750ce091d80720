package compiler

import _ "embed" // for Schema

// Schema is the JSON Schema of a pipeline file, for editors. It knows each field; only Load knows which go together.
//
//go:embed pipeline.schema.json
var Schema string
