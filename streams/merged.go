package streams

// ReadMerged reads several topics as one stream, earliest record first among those that Kafka has.
func ReadMerged[K, V any](t *Topology, from Topic[K, V], more ...Topic[K, V]) Stream[K, V] {
	first, others := readStream(t, from.erased()), make([]*flow, len(more))
	for i := range more {
		others[i] = readStream(t, more[i].erased())
	}
	return Stream[K, V]{flow: first.merge(others)}
}

// ReadMergedTable reads several topics as one table. Kafka keeps no order between topics, so an update
// that is older than a row from another topic is ignored, and counted as superseded.
func ReadMergedTable[K, V any](t *Topology, name string, from Topic[K, V], more ...Topic[K, V]) Table[K, V] {
	others := make([]*anyTopic, len(more))
	for i := range more {
		others[i] = more[i].erased()
	}
	return Table[K, V]{table: readMergedTable(t, name, from.erased(), others)}
}

func readMergedTable(t *Topology, name string, from *anyTopic, more []*anyTopic) *table {
	first, others := readChanges(t, "ReadMergedTable", from), make([]*flow, len(more))
	for i, topic := range more {
		// Partition 0 of one topic must not pass for partition 0 of another.
		shift := int32(i+1) * maxTasks
		others[i] = readTopic(t, "ReadMergedTable", topic, func(_ scope, _ *codec, next emit) emit {
			return func(key, value ref, s stamp) error {
				s.From += shift
				return next(key, value, s)
			}
		})
		if others[i].key.format != first.key.format {
			t.mistake("topics %q and %q cannot be one table: their keys are %s and %s",
				from.name, topic.name, first.key.format, others[i].key.format)
		}
	}
	return materialize(first.merge(others), first.value, "ReadMergedTable", name)
}
