package streams

// Joiner says which records a join emits, and makes its result from the two sides.
// Make one with [Inner], [Left] or [Outer]. Its function must not change its arguments.
type Joiner[L, R, O any] struct {
	_      [0]func(L, R) O
	joiner joiner
}

// joiner is a Joiner without its types.
type joiner struct {
	// keepLeft and keepRight say whether that side gives a result without the other.
	keepLeft, keepRight bool
	// join writes the result to into. A side that is absent is nil.
	join func(into, l, r ref) error
	// test, if set, must pass for two records of a join of streams to be partners.
	test func(l, r ref) (bool, error)
	// once has a left join of streams give each left record only its first partner.
	once bool
}

func (j *Joiner[L, R, O]) erased() *joiner { return &j.joiner }

// Inner gives a result only where both sides are present.
func Inner[L, R, O any](f func(L, R) (O, error)) Joiner[L, R, O] {
	if f == nil {
		return Joiner[L, R, O]{}
	}
	return Joiner[L, R, O]{joiner: joiner{join: func(into, l, r ref) (err error) {
		*into.(*O), err = f(*l.(*L), *r.(*R))
		return err
	}}}
}

// Left gives a result wherever the left side is present.
func Left[L, R, O any](f func(L, Maybe[R]) (O, error)) Joiner[L, R, O] {
	if f == nil {
		return Joiner[L, R, O]{}
	}
	return Joiner[L, R, O]{joiner: joiner{keepLeft: true, join: func(into, l, r ref) (err error) {
		*into.(*O), err = f(*l.(*L), maybeOf[R](r))
		return err
	}}}
}

// Outer gives a result wherever either side is present. Only [JoinStreams] and [JoinTables] take it.
func Outer[L, R, O any](f func(Maybe[L], Maybe[R]) (O, error)) Joiner[L, R, O] {
	j := joiner{keepLeft: true, keepRight: true}
	if f != nil {
		j.join = func(into, l, r ref) (err error) {
			*into.(*O), err = f(maybeOf[L](l), maybeOf[R](r))
			return err
		}
	}
	return Joiner[L, R, O]{joiner: j}
}

// check notes a mistake if op, which may or may not have an outer form, cannot use j.
func (j joiner) check(t *Topology, op string, outer bool) {
	t.need(op, j.join == nil)
	if j.keepRight && !outer {
		t.mistake("%s has no outer form; use Inner or Left", op)
	}
}

// emits reports whether there is a result when those sides are present.
func (j joiner) emits(left, right bool) bool {
	return left && (right || j.keepLeft) || right && j.keepRight
}

// apply writes the result for two sides to room and returns that, or nil if this kind of join has none.
func (j joiner) apply(room, l, r ref) (ref, error) {
	if !j.emits(l != nil, r != nil) {
		return nil, nil
	}
	if err := j.join(room, l, r); err != nil {
		return nil, err
	}
	return room, nil
}
