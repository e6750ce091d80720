package compiler

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestColumnsFollowARowAsFarAsItIsCertain(t *testing.T) {
	for steps, want := range map[string]string{
		`[{from: a, filter: value.x > 1}, {key_by: 'value["y z"].deep'}, {to: out}, {name: n, aggregate: {s: {sum: value.w}}}, {map: value.s}]`: "a.w a.x a.y z",
		`[{from: a, map: '{x: value.y}'}, {filter: value.x}]`:                                                                         "a.y",
		`[{from: a, map: '{row: value}'}, {map: value.row}, {filter: value.x}]`:                                                       "a.x",
		`[{from: a, flat_map: value.items}, {key_by: value.sku}]`:                                                                     "a.items",
		`[{from: a, name: d, dedupe: {by: value.id, within: 1h}}, {name: l, latest: {}}, {filter: value.x}]`:                          "a.id a.x",
		`[{from: a, join: {with: t, on: value.k, value: '[left.x, right?.y, right?.z ?? 0]'}}]`:                                       "a.k a.x t.y t.z?",
		`[{from: a, join: {with: t}}, {filter: value.left.x == value.right.y}]`:                                                       "a.x t.y",
		`[{merge: [a, b]}, {filter: value.x}]`:                                                                                        "a.x? b.x?",
		`[{from: a, map: '[value.p ?? value.q ?? value.r, value?.s, value.t?.u, nil != value.v, value.w == null, get(value, "x")]'}]`: "a.p? a.q? a.r a.s? a.t? a.v? a.w?",
	} {
		var got []string
		for source, columns := range mustLoad(t, "app: test\nsources: {a: {}, b: {}, t: {as: table}}\nsteps: "+steps).Columns {
			for _, c := range columns {
				got = append(got, source+"."+c.Name+map[bool]string{true: "?"}[c.Optional])
			}
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, strings.Join(got, " ")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", steps, diff)
		}
	}
}
