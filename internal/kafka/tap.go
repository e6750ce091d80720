package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/model/record"
)

// sarama decompresses a whole fetch response before it returns any of it, and a few megabytes can grow to gigabytes.
// So sarama sends a fetch, and keeps the login and the throttling, but the records are taken off the socket below it.
// Records go out in the same way, since sarama would need an object for each: it sends a request with no topics,
// and they are put in below it.

const fetchVersion = 10

// Produce requests are laid out alike from the oldest of these versions to the one that is asked for.
const oldestProduce, produceVersion = 3, 8

var errOtherSarama = permanent(errors.New("this version of sarama does not send requests as Levada expects; use the one in Levada's go.mod"))

// fetchHead is the size of what a response has before its topics: correlation id, throttle time, error code and session id.
const fetchHead = 14

// tap is a socket that keeps each fetch response, and gives sarama the same one with no topics.
// It also puts the topics into a produce request. Only one request is under way at a time.
type tap struct {
	net.Conn
	awaited bool
	stub    []byte
	kept    *record.Batch // its Bytes are the response, after its size

	// loaded is the next produce request, but for its first head bytes, which are to be sarama's.
	loaded []byte
	head   int
}

// tapping gives a connection a tap for its socket.
type tapping struct {
	dialer
	conn *connection
}

func (t tapping) Dial(network, addr string) (net.Conn, error) {
	socket, err := t.dialer.Dial(network, addr)
	if err != nil {
		return nil, err
	}
	tapped := &tap{Conn: socket}
	t.conn.socket.Store(tapped)
	return tapped, nil
}

// Write gets one whole request: its size, its kind and its version come first.
func (t *tap) Write(request []byte) (int, error) {
	if len(request) < 8 {
		return t.Conn.Write(request)
	}
	switch kind, version := kmsg.Key(binary.BigEndian.Uint16(request[4:])), binary.BigEndian.Uint16(request[6:]); {
	case kind == kmsg.Fetch && version != fetchVersion:
		return 0, permanent(fmt.Errorf("a fetch was about to go out in version %d, and not %d: %s", version, fetchVersion, need))
	case kind == kmsg.Fetch:
		t.awaited = true
	case kind == kmsg.Produce && t.loaded != nil:
		if version < oldestProduce || version > produceVersion || len(request) != t.head+4 { // with a count of no topics
			return 0, errOtherSarama
		}
		return len(request), t.writeLoaded(request[:t.head])
	}
	return t.Conn.Write(request)
}

func (t *tap) writeLoaded(head []byte) error {
	request := t.loaded
	t.loaded = nil
	copy(request, head)
	binary.BigEndian.PutUint32(request, uint32(len(request)-4))
	_, err := t.Conn.Write(request)
	return err
}

// produceHead returns the size of what a request has before its topics: its size, kind, version
// and correlation id, the ids of the client and the transaction, the acknowledgements and the timeout.
func (c *connection) produceHead(request *sarama.ProduceRequest) int {
	size := 4 + 2 + 2 + 4 + 2 + len(c.config.ClientID) + 2 + 2 + 4
	if request.TransactionalID != nil {
		size += len(*request.TransactionalID)
	}
	return size
}

// produce sends a request with the topics that follow its head in whole. Unless it fails, answered is called later.
func (c *connection) produce(request *sarama.ProduceRequest, whole []byte, answered sarama.ProduceCallback) error {
	if len(whole) > int(sarama.MaxRequestSize) {
		return sarama.PacketEncodingError{Info: fmt.Sprintf("invalid request size (%d)", len(whole))}
	}
	socket := c.socket.Load()
	socket.loaded, socket.head = whole, c.produceHead(request)
	err := c.broker.AsyncProduce(request, answered)
	if err == nil && socket.loaded != nil {
		err = errOtherSarama
	}
	socket.loaded = nil
	return err
}

func (t *tap) Read(p []byte) (int, error) {
	if t.awaited {
		if err := t.keep(); err != nil {
			return 0, err
		}
	}
	if len(t.stub) == 0 {
		return t.Conn.Read(p)
	}
	n := copy(p, t.stub)
	t.stub = t.stub[n:]
	return n, nil
}

func (t *tap) keep() error {
	var size int32
	if err := binary.Read(t.Conn, binary.BigEndian, &size); err != nil {
		return err
	}
	if size < fetchHead || size > sarama.MaxResponseSize {
		return fmt.Errorf("the answer to a fetch has %d bytes, and the limit is %d", size, sarama.MaxResponseSize)
	}
	frame := record.BatchOfSize(int(size))
	if _, err := io.ReadFull(t.Conn, frame.Bytes()); err != nil {
		return err
	}
	t.awaited, t.kept = false, frame
	t.stub = append(binary.BigEndian.AppendUint32(nil, fetchHead+4), frame.Bytes()[:fetchHead]...)
	t.stub = binary.BigEndian.AppendUint32(t.stub, 0)
	return nil
}

// response is the answer to a fetch, with its records as Kafka stores them.
type response struct {
	blocks map[record.Partition]*kmsg.FetchResponseTopicPartition
	frame  *record.Batch // which they point into
	empty  bool          // of records
}

// fetch sends a request. The caller releases the response's frame.
func (c *connection) fetch(request *sarama.FetchRequest) (*response, error) {
	head, err := c.broker.Fetch(request)
	if err != nil {
		return nil, err
	}
	socket := c.socket.Load()
	if socket == nil || socket.kept == nil {
		return nil, errOtherSarama
	}
	r, whole := &response{map[record.Partition]*kmsg.FetchResponseTopicPartition{}, socket.kept, true}, kmsg.FetchResponse{Version: fetchVersion}
	if socket.kept = nil; head.ErrorCode != 0 {
		return nil, sarama.KError(head.ErrorCode)
	}
	if err := whole.ReadFrom(r.frame.Bytes()[4:]); err != nil {
		return nil, fmt.Errorf("the answer to a fetch: %w", err)
	}
	for _, t := range whole.Topics {
		for i, p := range t.Partitions {
			r.blocks[record.Partition{Topic: t.Topic, Index: p.Partition}] = &t.Partitions[i]
			r.empty = r.empty && len(p.RecordBatches) == 0
		}
	}
	return r, nil
}
