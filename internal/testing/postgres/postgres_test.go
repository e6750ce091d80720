package postgres

import (
	"runtime"
	"testing"
)

func TestTheServerSortsByBytesInUTC(t *testing.T) {
	var got string
	err := Connect(t).QueryRow(t.Context(), `SELECT concat(least('a', 'B'), ' ', to_timestamp(0), ' ', length('é'))`).Scan(&got)
	if want := "B 1970-01-01 00:00:00+00 1"; err != nil || got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

// verdict is a test that notes how it ends.
type verdict struct {
	*testing.T
	ended string
}

func (v *verdict) Skipf(string, ...any)  { v.end("skipped") }
func (v *verdict) Fatalf(string, ...any) { v.end("failed") }

func (v *verdict) end(how string) {
	v.ended = how
	runtime.Goexit()
}

func TestAServerThatIsTooOldFailsWhereOneIsRequired(t *testing.T) {
	if _, found := installed(); !found {
		t.Skip("PostgreSQL is not installed")
	}
	for value, want := range map[string]string{"": "skipped", "required": "failed"} {
		t.Setenv(Variable, value)
		v, over := &verdict{T: t}, make(chan struct{})
		go func() {
			defer close(over)
			ConnectFrom(v, 1000)
		}()
		if <-over; v.ended != want {
			t.Errorf("with %s=%s the test has %q, want %q", Variable, value, v.ended, want)
		}
	}
}
