package step

import "testing"

func FuzzOffsetMetadata(f *testing.F) {
	f.Add(Notes{Time: new(int64(5)), Taken: []Taken{{Below: 9, At: 4}}, Outlets: map[string]Outlet{"a": {Time: 4}}, Busy: true}.Encode())
	f.Add(`{"levada":3}`)
	f.Add("AgAAAYs=")
	f.Fuzz(func(t *testing.T, metadata string) {
		notes, err := ParseNotes(metadata)
		if err != nil {
			return
		}
		if again, err := ParseNotes(notes.Encode()); err != nil || again.Encode() != notes.Encode() {
			t.Errorf("%s came back as %s, error %v", notes.Encode(), again.Encode(), err)
		}
	})
}
