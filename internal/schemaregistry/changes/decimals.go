package changes

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// mostDecimalBytes hold 35 digits, and are fewer than those of a UUID or a hash.
const mostDecimalBytes = 15

// checkDecimals refuses a row in which a decimal seems to be left as its bytes, since only a schema has the scale.
// Base64 without padding cannot be told from a word, so it passes.
func (r *Reader) checkDecimals(row jsonval.Value, key []byte) error {
	if !strings.Contains(string(row), `="`) {
		return nil
	}
	for name, value := range row.Members() {
		text, found := decimalIn(value)
		if !found || r.IsText(name) {
			continue
		}
		if r.IsUnused == nil || !r.IsUnused(name) || bytes.Contains(key, []byte(text)) {
			return fmt.Errorf("the column %.60q has %s, which looks like a decimal in base64, and the event has no schema to read it by: "+
				"set the converter's schemas.enable=true or the connector's decimal.handling.mode=string, "+
				"or if it is no decimal, declare it as text in the source's fields", name, value.Brief())
		}
	}
	return nil
}

// decimalIn returns the base64 in a value that looks like a decimal.
func decimalIn(v jsonval.Value) (text string, found bool) {
	if v.Kind() == jsonval.KindObject && v.Field("scale").Kind() == jsonval.KindNumber { // of a column with no fixed scale
		v = v.Field("value")
	}
	if v.Kind() != jsonval.KindText || !strings.HasSuffix(string(v), `="`) {
		return "", false
	}
	data, err := base64.StdEncoding.Strict().DecodeString(v.Text())
	return v.Text(), err == nil && len(data) <= mostDecimalBytes
}
