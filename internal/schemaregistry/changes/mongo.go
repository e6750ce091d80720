package changes

import (
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/schemaregistry"
)

// fromBSON reads MongoDB's extended JSON. Ids and dates become text, and every kind of number a number.
func fromBSON(text string) (jsonval.Value, error) {
	v, err := jsonval.ParseText(text)
	if err != nil {
		return "", err
	}
	return jsonval.Value(appendPlain(make([]byte, 0, len(v)), gjson.Parse(string(v)))), nil
}

func appendPlain(dst []byte, v gjson.Result) []byte {
	if v.Type != gjson.JSON {
		return append(dst, v.Raw...)
	}
	if plain, ok := appendScalar(dst, v); ok {
		return plain
	}
	dst = append(dst, v.Raw[0])
	v.ForEach(func(name, member gjson.Result) bool {
		if dst = schemaregistry.AppendComma(dst); v.IsObject() {
			dst = append(append(dst, name.Raw...), ':')
		}
		dst = appendPlain(dst, member)
		return true
	})
	return append(dst, v.Raw[len(v.Raw)-1])
}

// appendScalar reports whether v is an object such as {"$oid": "…"}, which stands for one value.
func appendScalar(dst []byte, v gjson.Result) (_ []byte, ok bool) {
	var kind string
	var inner gjson.Result
	members := 0
	v.ForEach(func(name, member gjson.Result) bool {
		kind, inner, members = name.Str, member, members+1
		return strings.HasPrefix(kind, "$")
	})
	if members != 1 {
		return dst, false
	}
	switch kind {
	case "$oid":
		return append(dst, inner.Raw...), true
	case "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal":
		if n, err := jsonval.ParseText(inner.Str); err == nil && n.Kind() == jsonval.KindNumber {
			return append(dst, n...), true
		}
		return append(dst, inner.Raw...), true // NaN and the infinities stay text
	case "$date":
		const layout = "2006-01-02T15:04:05.000Z"
		if ms, err := strconv.ParseInt(string(appendPlain(nil, inner)), 10, 64); err == nil {
			return schemaregistry.AppendTime(dst, time.UnixMilli(ms), layout), true
		} else if t, ok := schemaregistry.ParseTime(inner.Str); ok {
			return schemaregistry.AppendTime(dst, t, layout), true
		}
	}
	return dst, false
}

// documentKey turns MongoDB's key, {"id": the _id in extended JSON}, into {"_id": its value}. A record with no
// row may not say where it is from, so unless it is known to be MongoDB's, the text must be JSON with quotation marks in it.
func documentKey(key jsonval.Value, known bool) jsonval.Value {
	if key.Kind() != jsonval.KindObject {
		return key
	}
	id := key.Field("id")
	if id.Kind() != jsonval.KindText || id != (&Event{Key: key}).PlainKey() || !known && !strings.Contains(id.Text(), `"`) {
		return key
	}
	if plain, err := fromBSON(id.Text()); err == nil {
		return `{"_id":` + plain + "}"
	}
	return key
}
