// Package flow finds the cheapest way to send as much as possible through a network.
package flow

import "math"

// Vertex is a point of a network. Every network has a Source and a Sink.
type Vertex int32

// The ends of a network.
const (
	Source Vertex = iota
	Sink
)

// Edge names an edge. The edge that undoes it differs in the last bit.
type Edge int32

const unreached = math.MaxInt64

type edge struct {
	to   Vertex
	room int32
	cost int64
}

// Network is a directed graph whose edges have a capacity and a cost. The zero value has only its two ends.
type Network struct {
	added int
	edges []edge

	// The edges that leave v are out[first[v]:first[v+1]], and those before out[next[v]] have led nowhere.
	out         []Edge
	first, next []int32
	distance    []int64
	marked      []bool
}

// Vertex adds a vertex.
func (n *Network) Vertex() Vertex {
	n.added++
	return Sink + Vertex(n.added)
}

// Edge adds an edge that carries up to capacity units, each at a cost that is not negative.
func (n *Network) Edge(from, to Vertex, capacity int, cost int64) Edge {
	n.edges = append(n.edges, edge{to, int32(capacity), cost}, edge{from, 0, -cost})
	return Edge(len(n.edges) - 2)
}

// Carried returns how much Solve has sent along an edge.
func (n *Network) Carried(e Edge) int { return int(n.edges[e^1].room) }

// Solve sends all that it can from Source to Sink, at the least cost. It takes a round for each
// different cost of a path, so it is fast when costs are of few kinds.
func (n *Network) Solve() {
	n.index()
	for n.survey() {
		for sent := true; sent; {
			copy(n.next, n.first)
			for sent = false; n.send(Source); {
				sent = true
			}
		}
	}
}

func (n *Network) index() {
	vertices := n.added + 2
	n.first, n.next = make([]int32, vertices+1), make([]int32, vertices)
	n.out, n.distance, n.marked = make([]Edge, len(n.edges)), make([]int64, vertices), make([]bool, vertices)
	for _, e := range n.edges {
		n.first[e.to+1]++ // as many leave a vertex as reach it
	}
	for v := range vertices {
		n.first[v+1] += n.first[v]
	}
	copy(n.next, n.first)
	for e := range n.edges {
		from := n.edges[e^1].to
		n.out[n.next[from]] = Edge(e)
		n.next[from]++
	}
}

// survey finds the cost of reaching each vertex, and reports whether Sink can be reached.
func (n *Network) survey() bool {
	for v := range n.distance {
		n.distance[v] = unreached
	}
	n.distance[Source] = 0
	for wave, following := []Vertex{Source}, []Vertex(nil); len(wave) > 0; wave, following = following, wave[:0] {
		for _, v := range wave {
			n.marked[v] = false
			for _, id := range n.out[n.first[v]:n.first[v+1]] {
				if e := &n.edges[id]; e.room > 0 && n.distance[v]+e.cost < n.distance[e.to] {
					if n.distance[e.to] = n.distance[v] + e.cost; !n.marked[e.to] {
						n.marked[e.to], following = true, append(following, e.to)
					}
				}
			}
		}
	}
	return n.distance[Sink] != unreached
}

// send moves one unit from v to Sink by a cheapest path, if it finds one.
func (n *Network) send(v Vertex) bool {
	if v == Sink {
		return true
	}
	n.marked[v] = true
	for ; n.next[v] < n.first[v+1]; n.next[v]++ {
		id := n.out[n.next[v]]
		if e := &n.edges[id]; e.room > 0 && !n.marked[e.to] && n.distance[v]+e.cost == n.distance[e.to] && n.send(e.to) {
			e.room--
			n.edges[id^1].room++
			break
		}
	}
	n.marked[v] = false
	return n.next[v] < n.first[v+1]
}
