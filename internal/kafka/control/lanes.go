package control

import (
	"context"
	"strings"
)

const laneKeys = "lane/"

// RecordLane notes a lane, which has to come before any task joins it.
func (l *Log) RecordLane(ctx context.Context, name string) error {
	return l.write(ctx, []change{{laneKeys + name, true}})
}

// ForgetLane deletes the record of a lane that has been fenced.
func (l *Log) ForgetLane(ctx context.Context, name string) error {
	return l.write(ctx, []change{{key: laneKeys + name}})
}

// Lanes lists those that may still commit.
func (l *Log) Lanes() (names []string) {
	for _, e := range l.List(laneKeys) {
		names = append(names, strings.TrimPrefix(e.Key, laneKeys))
	}
	return names
}
