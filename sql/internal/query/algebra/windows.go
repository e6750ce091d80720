package algebra

import (
	"fmt"
	"time"

	"github.com/levada-streams/levada/sql/internal/scalar"
)

// Windows is TUMBLE, HOP or SESSION. It gives each row once for every window that it is in, with the window's bounds.
// Sessions have a meaning only under a Group, whose other keys say which rows they are made of.
type Windows struct {
	Pos  int32
	Time *scalar.Expr
	// Size is a session's gap. Slide is the Size of a TUMBLE, and is 0 for sessions. Offset moves the windows from 1970.
	Size, Slide, Offset time.Duration
	Start, End          Column
}

// AreSessions says so.
func (w Windows) AreSessions() bool { return w.Slide == 0 }

// Bounds returns the set of Start and End.
func (w Windows) Bounds() Set { return SetOf(w.Start, w.End) }

// Rewrite implements Op.
func (w Windows) Rewrite(f func(*scalar.Expr) *scalar.Expr) Op { return w.rewrite(f) }

func (w Windows) rewrite(f func(*scalar.Expr) *scalar.Expr) Windows {
	w.Time = f(w.Time)
	return w
}

func (w Windows) String() string { return fmt.Sprintf("windows of %v, %s", w.Time, w.Shape()) }

// Shape describes how time is divided.
func (w Windows) Shape() string {
	switch w.Slide {
	case 0:
		return fmt.Sprintf("sessions with a gap of %v", w.Size)
	case w.Size:
		return fmt.Sprintf("tumbling %v", w.Size)
	}
	return fmt.Sprintf("hopping %v every %v", w.Size, w.Slide)
}

func (w Windows) derive(r *Rel) {
	r.like(r.In())
	if r.Columns = append(r.Columns, w.Start, w.End); w.Slide != w.Size {
		r.Keys = nil
	}
}

// Interval returns a duration as a constant.
func Interval(d time.Duration) *scalar.Expr {
	return Literal(scalar.Interval, fmt.Sprintf("%d microseconds", d.Microseconds()))
}
