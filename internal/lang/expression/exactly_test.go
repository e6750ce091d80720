package expression

import (
	"testing"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

func TestNoAmountIsRoundedToBinary(t *testing.T) {
	scope := Scope{Value: `{"cents":12345678901234567,"coin":1.123456789012345678,"long":-1234567890123456789.5,"prices":[0.1,0.2]}`}
	for text, want := range map[string]jsonval.Value{
		`value.cents / 100`:                               `123456789012345.67`,
		`[value.cents / 100]`:                             `[123456789012345.67]`,
		`value.coin / 2`:                                  `0.561728394506172839`,
		`round(value.cents / 3 * 100) / 100`:              `4115226300411522.33`,
		`[1 / 3, value.coin / 7]`:                         `[0.3333333333333333,0.16049382700176368]`,
		`round(1.005 * 100) / 100`:                        `1.01`,
		`round(value.cents)`:                              `12345678901234567`,
		`abs(value.long)`:                                 `1234567890123456789.5`,
		`[round(value.long), floor(value.long)]`:          `[-1234567890123456790,-1234567890123456790]`,
		`[ceil(value.long), int(value.long)]`:             `[-1234567890123456789,-1234567890123456789]`,
		`[ceil(value.coin), round(-value.coin)]`:          `[2,-1]`,
		`floor(0.99999999999999999999)`:                   `0`,
		`[mean(value.prices), median(0.2, 9, 0.1, 0)]`:    `[0.15,0.15]`,
		`[median([3, 1, 2]), mean(value.cents, 1)]`:       `[2,6172839450617284]`,
		`"é" != "" && value.coin == 1.123456789012345678`: `true`,
		`{a: 1_000_000_000_000_000.01 + 0.01}`:            `{"a":1000000000000000.02}`,
	} {
		e, err := Compile(text, Value)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := e.Eval(scope); got != want || err != nil {
			t.Errorf("%s gives %s, %v; want %s", text, got, err, want)
		}
	}
}
