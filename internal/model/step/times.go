package step

import "github.com/levada-streams/levada/internal/model/record"

// Times says how far the operators of a task have come. The task commits it with each of its inputs.
type Times struct {
	// Clocks holds their watermarks, and Safe their safe times where those differ.
	Clocks map[string]int64 `json:"clocks,omitempty"`
	Safe   map[string]int64 `json:"safe,omitempty"`
	// Outlets says how far the task has got in each repartition that it writes.
	Outlets map[string]Outlet `json:"outlets,omitempty"`
}

// Clock returns an operator's times, which are record.NoTime if it has had none.
func (t Times) Clock(name string) (watermark, safe int64) {
	watermark, known := t.Clocks[name]
	if !known {
		return record.NoTime, record.NoTime
	}
	if safe, lags := t.Safe[name]; lags {
		return watermark, safe
	}
	return watermark, watermark
}

// SetClock undoes Clock.
func (t *Times) SetClock(name string, watermark, safe int64) {
	delete(t.Clocks, name)
	if delete(t.Safe, name); watermark != record.NoTime {
		if put(&t.Clocks, name, watermark); safe != watermark {
			put(&t.Safe, name, safe)
		}
	}
}

// SetOutlet sets one of the Outlets.
func (t *Times) SetOutlet(name string, o Outlet) { put(&t.Outlets, name, o) }

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// Merge takes in whatever is later in other. A task's inputs differ when it has taken one over from another stage.
func (t *Times) Merge(other Times) {
	for name := range other.Clocks {
		known, _ := t.Clock(name)
		if watermark, safe := other.Clock(name); watermark > known {
			t.SetClock(name, watermark, safe)
		}
	}
	for name, outlet := range other.Outlets {
		if known, ok := t.Outlets[name]; !ok || outlet.Compare(known.Position) > 0 {
			t.SetOutlet(name, outlet)
		}
	}
}
