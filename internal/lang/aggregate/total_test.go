package aggregate

import (
	"testing"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

func TestATotalHasTheFormOfTheInputsThatRemain(t *testing.T) {
	fields := Fields{{Name: "n", Function: Total, Inputs: OfRows}}
	var state State
	for _, step := range []struct {
		leaves      bool
		value, want jsonval.Value
	}{
		{false, `2`, `2`},
		{false, `1.50`, `3.50`},
		{false, `0.500`, `4.000`},
		{false, `"Infinity"`, `"Infinity"`},
		{false, `"-Infinity"`, `"NaN"`},
		{true, `"Infinity"`, `"-Infinity"`},
		{true, `"-Infinity"`, `4.000`},
		{true, `0.500`, `3.50`},
		{true, `1.50`, `2`},
	} {
		one, apply := fields.Empty(), fields.Merge
		if step.leaves {
			apply = fields.Remove
		}
		err := fields.Start(one, 0, Input{Value: step.value})
		if err == nil {
			state, err = apply(state, one)
		}
		if err == nil {
			stored, _ := Encode(nil, state)
			state, err = Decode(stored)
		}
		if got := string(state.JSON()); err != nil || got != `{"n":`+string(step.want)+`}` {
			t.Fatalf("after %+v: got %s, %v", step, got, err)
		}
	}
}
