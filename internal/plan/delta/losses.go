package delta

import (
	"cmp"

	"github.com/levada-streams/levada/internal/model/kv"
)

// A total that lacks a row must not pass for a right one. So a group counts the failures that stand for rows of its own, and its
// row is withheld while there is any.

// losses is what lossSegment has for a group.
type losses struct {
	count int64
	// withheld is 1 if the group's row in shownSegment has not been emitted, or has been taken back.
	withheld int64
}

func (o *grouper) losses(key []byte) (losses, error) {
	stored, err := o.store.Get(lossSegment, key)
	if stored == nil {
		return losses{}, err
	}
	p := parts{rest: stored}
	return losses{p.number(), p.number()}, p.err
}

func (o *grouper) saveLosses(key []byte, l losses) error {
	if l == (losses{}) {
		return o.store.Put(lossSegment, key, nil)
	}
	return o.store.Put(lossSegment, key, appendNumbers(nil, l.count, l.withheld))
}

// lose is given the failures that reach the operator. Those that came by their own hash belong to no group that is known.
func (o *grouper) lose(key []byte, failures Change) error {
	if string(key) == textID(cmp.Or(failures.Was, failures.Now)) {
		return nil
	}
	if err := o.enterKept(key); err != nil {
		return err
	}
	return cmp.Or(o.showAgain(key), o.countLosses(key, failures))
}

// showAgain leaves the chore of showing or withholding a group's row as it is, unless the group has one.
func (o *grouper) showAgain(key []byte) error {
	if note, err := o.chores.Get(0, key); note != nil || err != nil {
		return err
	}
	return o.leave(key, nil)
}

// reviewLosses is for a task's start, since the job may have been told to skip what fails, or no longer to.
func (o *grouper) reviewLosses() (failure error) {
	whole := o.rt.Store(o.node.Stores[0])
	for _, segment := range whole.Segments() {
		if segment%segmentsPerSpan != lossSegment {
			continue
		}
		err := whole.Scan(kv.Range{Segment: segment}, func(key, _ []byte) bool {
			failure = o.showAgain(key)
			return failure == nil
		})
		if err := cmp.Or(failure, err); err != nil {
			return err
		}
	}
	return nil
}

func (o *grouper) countLosses(key []byte, failures Change) error {
	if (failures.Was == "") == (failures.Now == "") {
		return nil
	}
	l, err := o.losses(key)
	if failures.Now != "" {
		l.count++
	} else if l.count > 0 { // it may be from before the group was added to the job
		l.count--
	}
	return cmp.Or(err, o.saveLosses(key, l))
}

// show emits a change of a group's row, as far as that is not withheld.
func (o *grouper) show(key []byte, c Change) error {
	was, err := o.losses(key)
	if was.withheld == 1 {
		c.Was = ""
	}
	now := losses{count: was.count}
	if now.count > 0 && !o.Partial && !o.rt.Skips() {
		now.withheld, c.Now = 1, ""
	}
	if now != was && err == nil {
		err = o.saveLosses(key, now)
	}
	return cmp.Or(err, o.emit(c))
}

// keeping puts a filter, which may be nil, before a route. A failure goes where its row would have.
func (b Builder) keeping(keep func(Row) (Row, error), to route) route {
	if keep == nil {
		return to
	}
	return func(r Row) (string, Row, error) {
		kept, failure := keep(r)
		if kept == "" && failure == nil {
			return "", "", nil
		}
		key, sent, err := to(r)
		if err != nil {
			return "", "", cmp.Or(failure, err)
		}
		return key, b.outcome(sent, failure), nil
	}
}
