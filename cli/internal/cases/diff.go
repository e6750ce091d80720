package cases

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/record"
)

// mostShown is how many records of a topic, or fields of a record, a difference goes into.
const mostShown = 10

// canonical leaves a value as it is if it has a number that is too long to be exact.
func canonical(v jsonval.Value) jsonval.Value {
	if c, err := v.Canonical(); err == nil {
		return c
	}
	return v
}

// keyText makes 7 and "7" one key, as they are inside a job.
func keyText(key jsonval.Value) jsonval.Value {
	if text, err := key.Key(); err == nil && key != jsonval.Null {
		return jsonval.Quote(text)
	}
	return key
}

// admits says whether got will do for an expected record, whose key and time may be left open.
func (r result) admits(got result) bool {
	return r.value == got.value && (r.key == "" || r.key == got.key) && (r.time == record.NoTime || r.time == got.time)
}

// String writes a record as a case would, so that it can be pasted into one.
func (r result) String() string {
	if r.key == "" {
		return fmt.Sprintf("{value: %s}", r.value)
	}
	return fmt.Sprintf("{key: %s, value: %s}", r.key, r.value)
}

// diff compares a topic's records in order. After a record too many or too few it finds its step again.
func diff(topic string, want, got []result) (lines []string) {
	heading := fmt.Sprintf("%s: records expected %d, written %d", topic, len(want), len(got))
	for w, g, shown := 0, 0, 0; w < len(want) || g < len(got); {
		both, surplus := w < len(want) && g < len(got), len(got)-g-(len(want)-w)
		if both && want[w].admits(got[g]) {
			w, g = w+1, g+1
			continue
		}
		if shown++; shown > mostShown {
			lines = append(lines, "  and more")
			break
		}
		switch {
		case !both && surplus > 0, surplus > 0 && slices.ContainsFunc(got[g:g+surplus+1], want[w].admits):
			lines = append(lines, fmt.Sprintf("  record %d is not expected", g+1), "    got  "+got[g].String())
			g++
		case !both, surplus < 0 && slices.ContainsFunc(want[w:w-surplus+1], func(r result) bool { return r.admits(got[g]) }):
			lines = append(lines, "  the record at "+want[w].where+" is missing", "    want "+want[w].String())
			w++
		default:
			lines = append(lines, fmt.Sprintf("  record %d differs from %s", g+1, want[w].where),
				"    want "+want[w].String(), "    got  "+got[g].String())
			parts := want[w].differences(got[g])
			lines = append(lines, parts[:min(len(parts), mostShown)]...)
			w, g = w+1, g+1
		}
	}
	if lines == nil {
		return nil
	}
	return slices.Insert(lines, 0, heading)
}

func (r result) differences(got result) (lines []string) {
	if r.key != "" {
		lines = partsThatDiffer("key", r.key, got.key)
	}
	if r.time != record.NoTime {
		lines = append(lines, partsThatDiffer("time", date(r.time), date(got.time))...)
	}
	return append(lines, partsThatDiffer("value", r.value, got.value)...)
}

func date(ms int64) jsonval.Value {
	return jsonval.Quote(time.UnixMilli(ms).UTC().Format(time.RFC3339Nano))
}

// partsThatDiffer goes into objects. A value that is empty is a field that is not there.
func partsThatDiffer(path string, want, got jsonval.Value) (lines []string) {
	switch {
	case want == got:
		return nil
	case want == "":
		return []string{fmt.Sprintf("    %s is %s, and is not expected", path, got.Brief())}
	case got == "":
		return []string{fmt.Sprintf("    %s is missing", path)}
	case want.Kind() != jsonval.KindObject || got.Kind() != jsonval.KindObject:
		return []string{fmt.Sprintf("    %s is %s, not %s", path, got.Brief(), want.Brief())}
	}
	wanted, found := gjson.Parse(string(want)).Map(), gjson.Parse(string(got)).Map()
	all := maps.Clone(wanted)
	maps.Copy(all, found)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		lines = append(lines, partsThatDiffer(path+"."+name, jsonval.Value(wanted[name].Raw), jsonval.Value(found[name].Raw))...)
	}
	return lines
}
