package eventtime

import (
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

func FuzzTime(f *testing.F) {
	f.Add("", "2026-03-02T09:00:00.5+01:00")
	f.Add("%d/%m/%Y %H:%M", "02/03/2026 09:00")
	f.Fuzz(func(t *testing.T, format, text string) {
		r, err := NewReader(format, time.UTC)
		if err != nil {
			return
		}
		value := jsonval.Value(jsonval.AppendQuote(nil, text))
		first, err := r.Read(value)
		if second, again := r.Read(value); second != first || (err == nil) != (again == nil) {
			t.Errorf("%q was read as %d, error %v, and then as %d, error %v", text, first, err, second, again)
		}
	})
}
