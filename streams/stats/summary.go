package stats

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// A Summary has the results of some Stats. Its JSON is an object with a field for each.
type Summary struct{ object jsonval.Value }

// MarshalJSON returns the object.
func (s Summary) MarshalJSON() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *Summary) UnmarshalJSON(data []byte) (err error) {
	s.object, err = jsonval.Parse(data)
	return err
}

func (s Summary) String() string { return string(cmp.Or(s.object, "{}")) }

func (s Summary) read(name string, into any) error {
	var fields map[string]json.RawMessage
	err := json.Unmarshal([]byte(s.String()), &fields)
	if err == nil && fields[name] == nil {
		return fmt.Errorf("the summary has no %q: give that Stat to the operator that makes it", name)
	}
	if err = cmp.Or(err, json.Unmarshal(fields[name], into)); err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	return nil
}
