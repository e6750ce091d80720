package schemaregistry

import (
	"fmt"
	"math/big"

	"github.com/cockroachdb/apd/v3"
)

const (
	// MaxDigits bounds a number's digits and its exponent.
	MaxDigits = 400
	// maxDecimal is the most bytes in a decimal. Printing one takes more than linear time.
	maxDecimal = 160
)

// AppendDecimal appends as a number an unscaled integer in two's complement, big-endian.
func AppendDecimal(dst, b []byte, scale int) ([]byte, error) {
	if len(b) > maxDecimal || scale > MaxDigits || scale < -MaxDigits {
		return dst, fmt.Errorf("a decimal has more than %d bytes or %d places", maxDecimal, MaxDigits)
	}
	n := new(big.Int).SetBytes(b)
	if len(b) > 0 && b[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	if n.Sign() == 0 {
		scale = max(scale, 0) // JSON has no 000
	}
	return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(n), int32(-scale)).Append(dst, 'f'), nil
}

// ParseNumber reads a JSON number, if it is within MaxDigits.
func ParseNumber(number string) (*apd.Decimal, bool) {
	if len(number) > 2*MaxDigits {
		return nil, false
	}
	d, _, err := apd.NewFromString(number)
	return d, err == nil && d.Form == apd.Finite && d.Exponent <= MaxDigits && d.Exponent >= -MaxDigits
}

// Scaled returns number × 10^scale, if that is whole.
func Scaled(number string, scale int) (*big.Int, bool) {
	d, ok := ParseNumber(number)
	if !ok || scale > MaxDigits || scale < -MaxDigits {
		return nil, false
	}
	d.Exponent += int32(scale)
	d.Reduce(d)
	return new(big.Int).SetString(d.Text('f'), 10)
}

// TwosComplement uses the fewest bytes, but at least so many.
func TwosComplement(n *big.Int, least int) []byte {
	size := n.BitLen()/8 + 1
	if n.Sign() < 0 {
		size = new(big.Int).Not(n).BitLen()/8 + 1
	}
	size = max(size, least)
	return new(big.Int).Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size))).FillBytes(make([]byte, size))
}
