package cli

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/levada-streams/levada/internal/files/rows"
)

// addresses is a list of HOST:PORT, checked at once so that a slip is not waited for as an outage.
type addresses []string

func (a *addresses) Type() string   { return "HOST:PORT,..." }
func (a *addresses) String() string { return strings.Join(*a, ",") }

func (a *addresses) Set(text string) error {
	for address := range strings.SplitSeq(text, ",") {
		address = strings.TrimSpace(address)
		if err := checkAddress(address); err != nil {
			return err
		}
		*a = append(*a, address)
	}
	return nil
}

func checkAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%q is not HOST:PORT, such as localhost:9092", address)
	}
	return nil
}

// size is a number of bytes, written as 128MB or 1GiB.
type size int64

func (s *size) Type() string   { return "SIZE" }
func (s *size) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(*s)), " ", "") }

func (s *size) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n < 1<<20 || n > math.MaxInt64/4 {
		return errors.New("give a size of at least 1MiB, such as 256MB or 2GiB")
	}
	*s = size(n)
	return nil
}

// maxPartitions is far above what one job needs; a slip of the finger could exhaust a broker.
const maxPartitions = 10_000

// partitionCount is zero until it is set.
type partitionCount int32

func (p *partitionCount) Type() string   { return "N" }
func (p *partitionCount) String() string { return strconv.Itoa(int(*p)) }

func (p *partitionCount) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 || n > maxPartitions {
		return fmt.Errorf("give a number from 1 to %d", maxPartitions)
	}
	*p = partitionCount(n)
	return nil
}

type decimalMark byte

func (d *decimalMark) Type() string { return "point|comma" }

func (d *decimalMark) String() string {
	return map[decimalMark]string{'.': "point", ',': "comma"}[*d]
}

func (d *decimalMark) Set(text string) error {
	switch text {
	case "point", ".":
		*d = '.'
	case "comma", ",":
		*d = ','
	default:
		return errors.New("give point or comma")
	}
	return nil
}

// loadOptions say how files become a topic, for run and produce alike.
type loadOptions struct {
	rows       rows.Options
	partitions partitionCount
	sortByTime bool
}

func (o *loadOptions) addFlags(flags *pflag.FlagSet) {
	flags.Var(&o.partitions, "partitions", "spread the rows over this many partitions: by key, or in turn if they have none (default 1)")
	flags.BoolVar(&o.sortByTime, "sort-by-time", o.sortByTime, "load the rows in order of time, those of equal time in the files' order; =false does not sort")
	o.addReadFlags(flags)
}

func (o *loadOptions) addReadFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.rows.Encoding, "encoding", "", "the `NAME` of the files' encoding, such as windows-1250 (default UTF-8, or what a byte order mark says)")
	flags.Var((*decimalMark)(&o.rows.Decimal), "decimal", "the decimal mark of a CSV, where its numbers leave doubt")
	flags.StringArrayVar(&o.rows.Text, "text", nil, "keep this `COLUMN` of a CSV as text, or read its bytes in Parquet as that; may be repeated")
}
