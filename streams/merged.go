package streams

// ReadMerged reads several topics as one stream, earliest record first among those that Kafka has.
func ReadMerged[K, V any](t *Topology, from Topic[K, V], more ...Topic[K, V]) Stream[K, V] {
	first, others := ReadStream(t, from), make([]Stream[K, V], len(more))
	for i, topic := range more {
		others[i] = ReadStream(t, topic)
	}
	return first.Merge(others...)
}

// ReadMergedTable reads several topics as one table. Kafka keeps no order between topics, so an update
// that is older than a row from another topic is ignored, and counted as superseded.
func ReadMergedTable[K, V any](t *Topology, name string, from Topic[K, V], more ...Topic[K, V]) Table[K, V] {
	first, value := readChanges(t, "ReadMergedTable", from)
	others := make([]Stream[K, Maybe[V]], len(more))
	for i, topic := range more {
		// Partition 0 of one topic must not pass for partition 0 of another.
		shift := int32(i+1) * maxTasks
		others[i].flow, _ = readTopic(t, "ReadMergedTable", topic, func(_ scope, _ codec[V], next emit[K, Maybe[V]]) emit[K, Maybe[V]] {
			return func(key K, value Maybe[V], s stamp) error {
				s.From += shift
				return next(key, value, s)
			}
		})
		if others[i].flow.key.Format() != first.key.Format() {
			t.mistake("topics %q and %q cannot be one table: their keys are %s and %s",
				from.Name, topic.Name, first.key.Format(), others[i].flow.key.Format())
		}
	}
	return materialize(Stream[K, Maybe[V]]{flow: first}.Merge(others...).flow, value, "ReadMergedTable", name)
}
