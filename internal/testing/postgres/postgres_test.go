package postgres

import "testing"

func TestTheServerSortsByBytesInUTC(t *testing.T) {
	var got string
	err := Connect(t).QueryRow(t.Context(), `SELECT concat(least('a', 'B'), ' ', to_timestamp(0), ' ', length('é'))`).Scan(&got)
	if want := "B 1970-01-01 00:00:00+00 1"; err != nil || got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}
