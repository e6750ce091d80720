package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/levada-streams/levada/cli/internal/datafile"
	"github.com/levada-streams/levada/internal/lang/eventtime"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// timeOrder finds out whether rows are in order of time, without knowing which column a job will take its time from.
// A nil one lets any order pass.
type timeOrder struct {
	// row is the JSON of the one that see gets next, before it is given the topic's format.
	row     []byte
	columns []*watchedColumn
	byName  map[string]*watchedColumn // nil for a column that has had something other than a time
}

type watchedColumn struct {
	name     string
	latest   time.Time
	advanced bool
	// behind counts those of its rows that go more than slightDisorder into the past, and back is the longest such step.
	rows, behind int
	back         stepBack
}

// inOrder allows for a few stragglers, which any log has.
func (c *watchedColumn) inOrder() bool { return c.back.length() <= straggling && 4*c.behind <= c.rows }

type stepBack struct {
	file, line int
	from, to   time.Time
}

func (s stepBack) length() time.Duration { return s.from.Sub(s.to) }

const (
	// slightDisorder is less than a window of a second is kept for.
	slightDisorder = time.Minute
	// straggling is less than a window of a minute is kept for.
	straggling = time.Hour
	// mostWatched keeps a timeOrder small where the names of fields are data.
	mostWatched = 20_000
)

func (o *timeOrder) see(r row) {
	if o == nil {
		return
	}
	for name, value := range jsonval.Value(o.row).Members() {
		c, known := o.byName[name]
		if known && c == nil || !known && len(o.byName) == mostWatched || value == jsonval.Null || isBlank(value) {
			continue
		}
		at, isTime := timeIn(name, value)
		if !isTime {
			o.byName[strings.Clone(name)] = nil
			continue
		} else if !known {
			c = &watchedColumn{name: strings.Clone(name), latest: at}
			o.byName[c.name], o.columns = c, append(o.columns, c)
		}
		c.see(r, at)
	}
}

func (c *watchedColumn) see(r row, at time.Time) {
	c.rows++
	if step := (stepBack{r.File, r.Line, c.latest, at}); at.After(c.latest) {
		c.latest, c.advanced = at, true
	} else if step.length() > slightDisorder {
		if c.behind++; step.length() > c.back.length() {
			c.back = step
		}
	}
}

// isBlank allows for marks such as NA and -, which a table's column of text keeps.
func isBlank(v jsonval.Value) bool {
	return v.Kind() == jsonval.KindText && len(v) <= len(`"#N/A"`) && !strings.ContainsAny(string(v), "0123456789")
}

// namesATime matches ts, created_at and eventTime. A number alone could as well be an id.
var namesATime = regexp.MustCompile(`(?i:time|date|epoch|(^|[ _.-])(t|ts|at|ms)$)|[a-z](At|Ts|Ms)$`)

// timeIn takes a date in text, or seconds or milliseconds from the years 2001 to 2286.
func timeIn(column string, v jsonval.Value) (at time.Time, isTime bool) {
	if v.Kind() == jsonval.KindText {
		at, err := eventtime.Spelled(v.Text())
		return at, err == nil
	}
	switch n, _ := strconv.ParseFloat(string(v), 64); {
	case n >= 1e9 && n < 1e10:
		at = time.Unix(int64(n), 0)
	case n >= 1e12 && n < 1e13:
		at = time.UnixMilli(int64(n))
	}
	return at, !at.IsZero() && namesATime.MatchString(column)
}

// check refuses rows that have times, and are in the order of none of them. To sort by a guess could put a key's changes out of order.
func (o *timeOrder) check(paths []datafile.Entry) error {
	if o == nil {
		return nil
	}
	times := slices.DeleteFunc(o.columns, func(c *watchedColumn) bool { return o.byName[c.name] == nil || c.behind == 0 && !c.advanced })
	if len(times) == 0 || slices.ContainsFunc(times, (*watchedColumn).inOrder) {
		return nil
	}
	c := times[0]
	return mistakef("%s:%d: the rows are not in order of time, so a job could park them as late: %q goes back from %s to %s. "+
		"If the file is a table, or its order is right, add --sort-by-time=false. Add --time %s only if that is when each row happened, since it sorts them",
		fileName(paths[c.back.file]), c.back.line, c.name, c.back.from.UTC().Format(time.RFC3339), c.back.to.UTC().Format(time.RFC3339), fieldArgument(c.name))
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// fieldArgument returns the expression for a column, as it is typed in a shell.
func fieldArgument(column string) string {
	if plainName.MatchString(column) {
		return "value." + column
	}
	return fmt.Sprintf("'value[%q]'", column)
}
