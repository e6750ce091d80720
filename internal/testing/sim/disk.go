package sim

import (
	"errors"

	"github.com/levada-streams/levada/internal/testing/sim/coordinators"
	"github.com/levada-streams/levada/state"
)

var errTorn = errors.New("the write was cut short")

// machine is what outlives a node.
type machine struct {
	coordinators.Machine
	files map[string]*file
}

// file is an engine in memory that survives being closed.
type file struct {
	state.Engine
	node *node // the last to open it
	path string
}

func (n *node) open(path string) (state.Engine, error) {
	f := n.machine.files[path]
	if f == nil {
		engine, err := state.Memory(path)
		if err != nil {
			return nil, err
		}
		f = &file{Engine: engine, path: path}
		n.machine.files[path] = f
	}
	f.node = n
	return f, nil
}

// Write now and then stops after some of the rows, as a flush does between two of its chunks.
func (f *file) Write(c state.Change) error {
	w := f.node.world
	if !w.stormy() || !w.oneIn(4*w.lossOneIn) {
		return f.Engine.Write(c)
	}
	w.count(f.node, "partial flush")
	return errors.Join(errTorn, f.Engine.Write(state.Change{Rows: c.Rows[:w.IntN(len(c.Rows)+1)]}))
}

func (f *file) Close(remove bool) error {
	if remove {
		delete(f.node.machine.files, f.path)
	}
	return nil
}
