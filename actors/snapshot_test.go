package actors_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/rig"
)

// snapshot is all that a stopped job has left in Kafka and on disk. It is stored as gzipped JSON.
type snapshot struct {
	Topics map[string]savedTopic
	Files  map[string][]byte
}

type savedTopic struct {
	ID         []byte
	Config     map[string]string
	Partitions []savedPartition
}

type savedPartition struct {
	Start, End int64
	Records    []record.Record
	Committed  *record.Offset
}

func (j *job) snapshot() snapshot {
	s := snapshot{map[string]savedTopic{}, map[string][]byte{}}
	client, err := sarama.NewClient(j.config.Brokers, sarama.NewConfig())
	rig.Must(j.t, err)
	defer client.Close()
	names, err := client.Topics()
	rig.Must(j.t, err)
	topics, err := j.Topics(j.Ctx, names...)
	rig.Must(j.t, err)
	for name, info := range topics {
		config, err := j.TopicConfig(j.Ctx, name)
		rig.Must(j.t, err)
		topic := savedTopic{ID: info.ID[:], Config: config}
		for i := range int32(info.Partitions) {
			topic.Partitions = append(topic.Partitions, j.savePartition(record.Partition{Topic: name, Index: i}))
		}
		s.Topics[name] = topic
	}
	paths, err := filepath.Glob(filepath.Join(j.config.Dir, j.config.ID, "*"))
	rig.Must(j.t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		rig.Must(j.t, err)
		if filepath.Ext(path) == ".db" { // without the room that it has not used
			page := os.Getpagesize()
			content = content[:(len(bytes.TrimRight(content, "\x00"))+page-1)/page*page]
		}
		s.Files[filepath.Base(path)] = content
	}
	return s
}

func (j *job) savePartition(p record.Partition) savedPartition {
	span := j.Span(p)
	saved := savedPartition{Start: span.Start, End: span.End}
	rig.Must(j.t, j.Read(j.Ctx, p, span.Start, span.End, func(r *record.Record) error {
		kept := record.Record{Offset: r.Offset, Time: r.Time, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)}
		for _, h := range r.Headers {
			kept.Headers = append(kept.Headers, record.Header{Key: h.Key, Value: bytes.Clone(h.Value)})
		}
		saved.Records = append(saved.Records, kept)
		return nil
	}))
	offsets, err := j.Committed(j.Ctx, j.config.ID, p)
	rig.Must(j.t, err)
	if offset, ok := offsets[p]; ok {
		saved.Committed = &offset
	}
	return saved
}

func (s snapshot) write(t *testing.T, path string) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	rig.Must(t, json.NewEncoder(w).Encode(s))
	rig.Must(t, w.Close())
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	rig.Must(t, os.WriteFile(path, packed.Bytes(), 0o600))
}

func readSnapshot(t *testing.T, path string) (s snapshot) {
	packed, err := os.ReadFile(path)
	rig.Must(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	rig.Must(t, err)
	rig.Must(t, json.NewDecoder(r).Decode(&s))
	return s
}

// restore puts every byte of a snapshot back, each record at its old offset.
func (j *job) restore(s snapshot) {
	producer, err := changelog.Fence(j.Ctx, j.Client, "restore", j.config.ID)
	rig.Must(j.t, err)
	offsets, ids := map[record.Partition]record.Offset{}, oldIDs{}
	for name, topic := range s.Topics {
		_, err := j.CreateTopic(j.Ctx, name, len(topic.Partitions), topic.Config)
		rig.Must(j.t, err)
		made, err := j.Topics(j.Ctx, name)
		rig.Must(j.t, err)
		ids[made[name].ID] = topic.ID
		for i, saved := range topic.Partitions {
			p := record.Partition{Topic: name, Index: int32(i)}
			if j.restorePartition(producer, p, saved); saved.Committed != nil {
				offsets[p] = *saved.Committed
			}
		}
	}
	_, err = producer.Commit(j.Ctx, record.Transaction{Offsets: offsets})
	rig.Must(j.t, err)
	j.config.Sarama = func(c *sarama.Config) { c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, ids }

	dir := filepath.Join(j.config.Dir, j.config.ID)
	rig.Must(j.t, os.MkdirAll(dir, 0o700))
	for name, content := range s.Files {
		rig.Must(j.t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
}

func (j *job) restorePartition(producer *changelog.Producer, p record.Partition, saved savedPartition) {
	for offset := range saved.End {
		out := record.Output{Partition: p, Batch: new(record.Batch)}
		var err error
		if i := slices.IndexFunc(saved.Records, func(r record.Record) bool { return r.Offset == offset }); i >= 0 {
			out.Batch.Append(&saved.Records[i])
			_, err = j.Append(j.Ctx, out)
		} else { // the marker of an empty transaction takes the offset
			_, err = producer.Commit(j.Ctx, record.Transaction{Outputs: []record.Output{out}})
		}
		rig.Must(j.t, err)
	}
	rig.Must(j.t, j.Purge(j.Ctx, map[record.Partition]int64{p: saved.Start}))
	rig.Equal(j.t, j.Span(p), record.Span{Start: saved.Start, Stable: saved.End, End: saved.End})
}

// oldIDs shows a client the ids that the topics had in a snapshot. A broker lets nobody choose them.
type oldIDs map[record.TopicID][]byte

func (ids oldIDs) Dial(network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), network, addr)
	return &oldIDConn{Conn: conn, ids: ids}, err
}

type oldIDConn struct {
	net.Conn
	ids    oldIDs
	answer bytes.Buffer
}

func (c *oldIDConn) Read(p []byte) (int, error) {
	if c.answer.Len() == 0 {
		if _, err := io.CopyN(&c.answer, c.Conn, 4); err != nil {
			return 0, err
		}
		if _, err := io.CopyN(&c.answer, c.Conn, int64(binary.BigEndian.Uint32(c.answer.Bytes()))); err != nil {
			return 0, err
		}
		for id, old := range c.ids {
			copy(c.answer.Bytes(), bytes.ReplaceAll(c.answer.Bytes(), id[:], old))
		}
	}
	return c.answer.Read(p)
}
