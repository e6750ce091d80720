package compiler

import (
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/lang/eventtime"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/streams"
)

var windowKinds = []string{"tumbling", "hopping", "sliding", "session", "calendar"}

// readWindow takes retention from the step's store, which is another way to say retain.
func (c *compiler) readWindow(n, retention yamlfile.Node) *plan.Window {
	fields := n.Fields(slices.Concat(windowKinds, []string{"every", "zone", "grace", "emit", "late_to", "retain"})...)
	kind := windowKind(fields)
	var size time.Duration
	var sized bool
	if zone := fields.Get("zone"); kind.Name != "calendar" {
		if size, sized = kind.PositiveDuration(); zone.Exists() && kind.Exists() {
			zone.Mistake("zone goes with calendar, as in window: {calendar: day, zone: Europe/Lisbon}: %s windows count from 1970 in UTC", kind.Name)
		}
	}
	w := &plan.Window{Text: settingsText(fields), LateTo: c.lateTo(fields.Get("late_to"))}
	switch every := fields.Get("every"); {
	case kind.Name == "hopping":
		advance, _ := fields.Need("every", "how far apart hopping windows start").PositiveDuration()
		if sized && advance > size {
			every.Mistake("every cannot be longer than hopping: some records would be in no window")
		}
		w.Windows = streams.Hopping(size, advance)
	case every.Exists() && kind.Exists():
		every.Mistake("every goes with hopping, not %s", kind.Name)
	case kind.Name == "calendar":
		w.Windows, size = readCalendar(kind, fields.Get("zone"))
	case kind.Name == "sliding":
		w.Windows, w.Sliding = streams.Sliding(size), true
	case kind.Name == "session":
		w.Windows, w.Session = streams.Sessions(size), true
	default:
		w.Windows = streams.Tumbling(size)
	}
	grace, stated := fields.Get("grace").Duration()
	if stated {
		w.Windows = w.Grace(grace)
	}
	if emit, _ := fields.Get("emit").Choice("updates", "final"); emit == "final" {
		w.Windows, w.Final = w.Windows.Final(), true
	}

	retain := fields.Get("retain")
	if retain.Exists() && retention.Exists() {
		retention.Mistake("retention says the same as the window's retain: give one of them")
	} else if retention.Exists() {
		retain = retention
	}
	if keep, ok := retain.Duration(); ok {
		if keep < size+grace && kind.Name == "calendar" {
			retain.Mistake("%s cannot be shorter than %dd plus grace: it counts from a window's start", retain.Name, size/day)
		} else if keep < size+grace {
			retain.Mistake("%s cannot be shorter than %s plus grace: a window is open for that long", retain.Name, kind.Name)
		}
		w.Windows = w.Retain(keep)
	}
	return w
}

const day = 24 * time.Hour

// leastLengths are the sizes that streams.Calendar takes its windows to have.
var leastLengths = map[string]time.Duration{"day": day, "week": 7 * day, "month": 28 * day, "quarter": 90 * day, "year": 365 * day}

func readCalendar(unit, zone yamlfile.Node) (_ streams.Windows, size time.Duration) {
	unitName, _ := unit.Choice("day", "week", "month", "quarter", "year")
	zoneName, _ := zone.Text()
	if _, err := eventtime.Zone(zoneName); err != nil {
		zone.Mistake("%v", err)
	}
	return streams.Calendar(streams.CalendarUnit(unitName), zoneName), leastLengths[unitName]
}

// windowKind returns the one field that gives the kind and size of the windows.
func windowKind(fields yamlfile.Fields) (kind yamlfile.Node) {
	for _, f := range fields.Given {
		if !slices.Contains(windowKinds, f.Name) {
			continue
		}
		if kind.Exists() {
			f.Mistake("a window is of one kind, and this one is already %s", kind.Name)
		} else {
			kind = f
		}
	}
	if !kind.Exists() && !fields.Unknown {
		fields.Mistake("window needs one of tumbling, hopping, sliding, session and calendar, as in window: {tumbling: 1h}")
	}
	return kind
}

// settingsText spells the fields that have a single value.
func settingsText(fields yamlfile.Fields) string {
	var all []string
	for _, f := range fields.Given {
		if f.IsMapping() || f.IsList() {
			continue
		}
		text, _ := f.Text()
		all = append(all, f.Name+": "+text)
	}
	return strings.Join(all, ", ")
}
