package step

import "testing"

func FuzzOffsetMetadata(f *testing.F) {
	f.Add(Metadata{Time: new(int64(5)), Taken: []Taken{{Below: 9, At: 4}}, Times: Times{Outlets: map[string]Outlet{"a": {Time: 4}}}, Busy: true}.Encode())
	f.Add(`{"levada":3}`)
	f.Add("AgAAAYs=")
	f.Fuzz(func(t *testing.T, metadata string) {
		parsed, err := ParseMetadata(metadata)
		if err != nil {
			return
		}
		if again, err := ParseMetadata(parsed.Encode()); err != nil || again.Encode() != parsed.Encode() {
			t.Errorf("%s came back as %s, error %v", parsed.Encode(), again.Encode(), err)
		}
	})
}
