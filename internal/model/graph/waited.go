package graph

import "github.com/levada-streams/levada/internal/model/record"

// Waiter is an operator in one task whose records wait in a store before they are processed. By then the task's input has moved on,
// so the operator supplies the record for a dead letter, and takes that back itself: the steps before it have had the record already.
type Waiter interface {
	// Failed describes the record whose unit has just been taken back.
	Failed() (Waited, error)
	// Resume does that work again, within the current unit. It is given the Record and Resume that Failed returned.
	Resume(r *record.Record, resume []byte) error
}

// Waited is a record that has failed after it waited in an operator.
type Waited struct {
	Record record.Record
	// Resume is what else the operator needs to take the record back. Final says why it cannot, if it cannot.
	Resume []byte
	Final  string
}
