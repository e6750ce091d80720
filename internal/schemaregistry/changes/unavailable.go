package changes

import (
	"crypto/md5" //nolint:gosec // it names a UUID, as Java does
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/schemaregistry"
)

// unavailable stands for a large value that an update has left as it was, and that PostgreSQL or Oracle then does not log.
const unavailable = "__debezium_unavailable_value"

// A placeholder is in text, in bytes of each spelling, or in an array of numbers or of UUIDs.
var (
	inBase64  = base64.StdEncoding.EncodeToString([]byte(unavailable))
	inHex     = hex.EncodeToString([]byte(unavailable))
	inNumbers = strings.ReplaceAll(fmt.Sprintf("%d", []byte(unavailable)), " ", ",")
	inUUID    = nameUUID(unavailable)
	inMap     = `{"` + unavailable + `":"` + unavailable + `"}`

	// Any row with a placeholder has one of its signs, which are quick to look for.
	signs        = []string{unavailable, inBase64, inHex, inUUID, "[95,"}
	placeholders = []string{unavailable, inBase64, inHex, inNumbers, inMap, `["` + unavailable + `"]`, `["` + inBase64 + `"]`, `["` + inUUID + `"]`}
)

func nameUUID(name string) string {
	b := md5.Sum([]byte(name)) //nolint:gosec // see the import
	b[6], b[8] = b[6]&0x0f|0x30, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func isPlaceholder(v jsonval.Value) bool { return slices.Contains(placeholders, v.Text()) }

// fillUnavailable gives each placeholder in a new row the value that the old one had. The table's own row would not
// do: compaction removes the event that brought the value, and a replay would then have another answer.
func fillUnavailable(after, before jsonval.Value) (jsonval.Value, error) {
	if !slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(string(after), sign) }) {
		return after, nil
	}
	filled := []byte{'{'}
	for name, value := range after.Members() {
		if isPlaceholder(value) {
			if value = jsonval.Null; before != jsonval.Null {
				value = before.Field(name)
			}
			if standsIn(value) || isPlaceholder(value) {
				return "", fmt.Errorf("the column %.60q has %s for its value, which the database did not log: "+
					"give the table REPLICA IDENTITY FULL, or put the column in the connector's column.exclude.list", name, unavailable)
			}
		}
		filled = append(schemaregistry.AppendName(filled, name), value...)
	}
	return jsonval.Value(append(filled, '}')), nil
}
