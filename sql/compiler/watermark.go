package compiler

import (
	"errors"
	"strconv"
	"time"

	"github.com/levada-streams/levada/internal/lang/eventtime"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// readWatermark makes a column the time of the source's records.
func (s *source) readWatermark() {
	w, columns := s.Watermark, s.relation.Columns
	if w == nil {
		return
	}
	i, err := findColumn(columns, w.Column.Text)
	if s.failed(w.Column.Pos, err) {
		return
	}
	if t := columns[i].Type.Base(); t != scalar.Timestamp && t != scalar.Timestamptz {
		s.mistake(w.Column.Pos, "a WATERMARK is for a timestamp, and %q is %v: declare it as timestamptz, which also reads milliseconds since 1970", w.Column.Text, t)
		return
	}
	e, err := s.binder(allOf(columns)).Bind(w.Expr)
	if s.failed(w.Pos, err) {
		return
	}
	column := reference(columns, i)
	base, by := e.Shifted()
	if !base.Equal(column) || by > 0 {
		s.mistake(w.Pos, "a WATERMARK is its column less a constant interval, as in WATERMARK FOR %s AS %[1]s - INTERVAL '5 seconds'", w.Column.Written)
		return
	}
	columns[i].NotNull, s.relation.Time = true, &query.EventTime{Column: i, Delay: -by}
	at := layoutOf(columns)
	if s.scan.OwnTime = columns[i].Name == s.timestamp; s.scan.OwnTime {
		at[column.Column] = scalar.Place{Variable: expression.Time}
	}
	program := scalar.Compile(at, scalar.Stored, column)
	s.scan.Time, s.scan.Timed = millis{query.Expr(program, at, column), program}, true
	s.scan.Times, _ = eventtime.NewReader("unix_ms", time.UTC) // a format that it has
}

// millis gives a timestamp in milliseconds since 1970, rounded down.
type millis struct {
	plan.Expr
	program *scalar.Program
}

// Millis implements plan.TypedTime.
func (m millis) Millis(s expression.Scope) (int64, bool) {
	v, err := m.program.Value(s)
	return v.Int() / 1000, err == nil && !v.IsNull() && v.Int() >= 0
}

func (m millis) Eval(s expression.Scope) (jsonval.Value, error) {
	v, err := m.program.Value(s)
	switch {
	case err != nil:
		return "", err
	case v.IsNull():
		return "", errors.New("the column " + m.String() + " has the WATERMARK, so it cannot be null")
	}
	return jsonval.Value(strconv.FormatInt(time.UnixMicro(v.Int()).UnixMilli(), 10)), nil
}
