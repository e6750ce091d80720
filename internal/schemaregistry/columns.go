package schemaregistry

// Column is a field of a schema's records. Type is the name that PostgreSQL's catalog has for the type that holds its values.
type Column struct{ Name, Type string }

// Tabular is a Schema that can list the fields of its records. It lists none if they are not records.
type Tabular interface{ Columns() []Column }
