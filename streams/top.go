package streams

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"reflect"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
)

// Ranked is a row of [Top], with its place in its group, from 1.
type Ranked[V any] struct {
	Rank  int `json:"rank"`
	Value V   `json:"value"`
}

// Ranking says which rows [Top] keeps. Make one with [Greatest] or [Least].
type Ranking[K, V any] struct {
	_       [0]func(K, V)
	ranking ranking
}

// ranking is a Ranking without its types.
type ranking struct {
	n      int
	least  bool
	scores *goType
	score  picking
	// groups is nil if all rows are in one.
	groups *codec
	group  picking
}

// Greatest ranks the n rows for which by is greatest. Rows that are equal in that go in the order of their keys' bytes.
func Greatest[K, V any, S cmp.Ordered](n int, by func(K, V) S) Ranking[K, V] {
	if by == nil {
		return Ranking[K, V]{}
	}
	return Ranking[K, V]{ranking: ranking{n: n, scores: typeFor[S](), score: pickingAlways(by)}}
}

// Least is Greatest from the other end.
func Least[K, V any, S cmp.Ordered](n int, by func(K, V) S) Ranking[K, V] {
	r := Greatest(n, by)
	r.ranking.least = true
	return r
}

// Per ranks each group's rows apart. A row whose group is an absent Maybe has no rank.
func Per[K, V, G any](r Ranking[K, V], group func(K, V) G) Ranking[K, V] {
	if group == nil {
		return Ranking[K, V]{}
	}
	r.ranking.groups, r.ranking.group = unchosen[G](), pickingAlways(group)
	return r
}

// Top returns the best rows of a table, under their own keys. A row is emitted when its value or its rank changes, and deleted
// when it leaves. Write the result with [Table.To], or take it as a stream with [Changes]. Its Updates, which have no deletions,
// cannot go straight to a topic or to Deliver.
//
// All rows are kept, in the store NAME-ranking, because any may move up. One task ranks each group, and the work for an update
// does not grow with the number of rows. To change the ranking, rebuild the table.
//
// Tumbling, hopping and calendar windows are each ranked apart, and Final ones only once they have closed. Sessions and sliding
// windows differ from key to key, so they are all ranked together, and the best of all time stay. One that has expired is forgotten
// once enough others that have expired are above it.
func Top[K, V any](t Table[K, V], name string, r Ranking[K, V]) Table[K, Ranked[V]] {
	parts := func(ranked ref) (*int, ref) { return &ranked.(*Ranked[V]).Rank, &ranked.(*Ranked[V]).Value }
	return Table[K, Ranked[V]]{table: top(t.erased(), name, r.ranking, typeFor[Ranked[V]](), parts)}
}

// top takes three steps. Each row goes to its group's task, which ranks it, and the changes of rank go to their rows' tasks.
func top(t *table, name string, r ranking, ranked *goType, parts func(ref) (*int, ref)) *table {
	topology := t.flow.topology()
	switch {
	case r.score == nil:
		topology.mistake("the ranking of %q is the zero value, or was given a nil function", name)
	case r.n < 1 || r.n > graph.MaxTop:
		topology.mistake("%q cannot keep the best %d rows; give a number from 1 to %d", name, r.n, graph.MaxTop)
	}
	keys, values := codecFor(topology, t.flow.key), codecFor(topology, t.flow.value)
	ranks := rank(contend(t, r, keys, values, name+"-ranking"), t, r, keys, values, name+"-ranking")
	return placeRanks(ranks, t.rows.windows, rankedCodec(ranked, values, parts), name)
}

// rankedCodec writes the rank as a varint, and then the value.
func rankedCodec(ranked *goType, values *codec, parts func(ref) (*int, ref)) *codec {
	encode := func(dst []byte, r ref) ([]byte, error) {
		rank, value := parts(r)
		return values.append(binary.AppendUvarint(dst, uint64(*rank)), value)
	}
	decode := func(into ref, data []byte) error {
		n, size := binary.Uvarint(data)
		if size <= 0 {
			return errors.New("the row has no rank")
		}
		rank, room := parts(into)
		value, err := slot{values, room}.parse(data[size:])
		if *rank = int(n); err == nil && value != room {
			values.copy(room, value)
		}
		return err
	}
	return &codec{goType: ranked, format: "rank, " + values.format, enc: encode, dec: decode}
}

// appendScore appends bytes that sort best first, and that no other score's start with. NaN is less than any number.
func (r *ranking) appendScore(dst []byte, score ref) []byte {
	start := len(dst)
	switch v := reflect.ValueOf(score).Elem(); {
	case v.CanInt():
		dst = layout.AppendTime(dst, v.Int())
	case v.CanUint():
		dst = binary.BigEndian.AppendUint64(dst, v.Uint())
	case v.CanFloat():
		dst = binary.BigEndian.AppendUint64(dst, orderOfFloat(v.Float()))
	default:
		dst = layout.AppendKey(dst, []byte(v.String()))
	}
	for i := start; i < len(dst) && !r.least; i++ {
		dst[i] ^= 0xff
	}
	return dst
}

func orderOfFloat(f float64) uint64 {
	switch {
	case math.IsNaN(f):
		return 0
	case f < 0:
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | 1<<63
}
