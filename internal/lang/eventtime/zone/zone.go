// Package zone finds time zones by name.
package zone

import (
	"fmt"
	"time"
	_ "time/tzdata" // a zone must mean the same on a machine without a zone database
)

// Find returns UTC for an empty name, and else the zone with that IANA name or that offset.
func Find(name string) (*time.Location, error) {
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	const advice = "give a name such as Europe/Lisbon, or an offset such as +02:00"
	if name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("unknown time zone %q, which each node might take for another: %s", name, advice)
	}
	found, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("unknown time zone %q: %s", name, advice)
	}
	return found, nil
}
