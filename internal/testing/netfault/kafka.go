package netfault

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxFrame is above any request or response of Levada's.
const maxFrame = 256 << 20

// Kafka stands between one client and all the brokers of a cluster without TLS. It puts its own addresses in
// Metadata and FindCoordinator responses, which is where Levada learns of brokers, so that no connection goes round it.
type Kafka struct {
	*Link
	t     Owner
	addrs []string

	mu     sync.Mutex
	fronts map[string]*net.TCPAddr // by the broker's address
	// roundTrip and quota are what Slow has set, and paidAt is when all that has been written is within the quota.
	roundTrip time.Duration
	quota     int
	paidAt    time.Time
}

// NewKafka starts a relay to the cluster that has these brokers.
func NewKafka(t Owner, brokers []string) *Kafka {
	t.Helper()
	k := &Kafka{Link: newLink(t), t: t, fronts: map[string]*net.TCPAddr{}}
	for _, broker := range brokers {
		front, err := k.front(broker)
		if err != nil {
			t.Fatalf("standing in for %s: %v", broker, err)
		}
		k.addrs = append(k.addrs, front.String())
	}
	return k
}

// Addrs returns the addresses to give the client as its brokers.
func (k *Kafka) Addrs() []string { return k.addrs }

// Slow makes each request take a round trip longer, and holds the client's writes to a quota of bytes a second, unless that is 0.
// As a broker does, it takes what is over the quota, says how long to wait, and leaves that connection unread meanwhile.
func (k *Kafka) Slow(roundTrip time.Duration, quota int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.roundTrip, k.quota, k.paidAt = roundTrip, quota, time.Time{}
}

// charge returns how long a request takes, and for how long its connection is throttled after it.
func (k *Kafka) charge(key kmsg.Key, size int) (takes, throttle time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if key != kmsg.Produce || k.quota == 0 {
		return k.roundTrip, 0
	}
	if saved := time.Now().Add(-time.Second); k.paidAt.Before(saved) {
		k.paidAt = saved
	}
	k.paidAt = k.paidAt.Add(time.Duration(size) * time.Second / time.Duration(k.quota))
	return k.roundTrip, max(time.Until(k.paidAt), 0)
}

func (k *Kafka) front(broker string) (*net.TCPAddr, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.fronts[broker] == nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		k.fronts[broker] = listener.Addr().(*net.TCPAddr)
		k.serve(listener, func() string { return broker }, k.pumps)
	}
	return k.fronts[broker], nil
}

func (k *Kafka) pumps() (out, back pump) {
	var awaited sync.Map // an empty response of the right kind and version, by correlation id
	var mutedUntil time.Time
	out = frames(func(request []byte) []byte {
		if len(request) < 8 {
			return request
		}
		key := kmsg.Key(binary.BigEndian.Uint16(request))
		takes, throttle := k.charge(key, len(request))
		if wait := max(time.Until(mutedUntil), 0) + takes; wait > 0 {
			select {
			case <-time.After(wait):
			case <-k.life.Done():
			}
		}
		if mutedUntil = time.Now().Add(throttle); key == kmsg.Metadata || key == kmsg.FindCoordinator || throttle > 0 {
			response := key.Response()
			if produced, ok := response.(*kmsg.ProduceResponse); ok {
				produced.ThrottleMillis = int32(throttle.Milliseconds())
			}
			response.SetVersion(int16(binary.BigEndian.Uint16(request[2:])))
			awaited.Store(string(request[4:8]), response)
		}
		return request
	})
	back = frames(func(response []byte) []byte {
		empty, ok := awaited.LoadAndDelete(string(response[:4]))
		if !ok {
			return response
		}
		rewritten, err := k.rewrite(response, empty.(kmsg.Response))
		if err != nil {
			k.t.Errorf("netfault: rewriting a %T: %v", empty, err)
			return response
		}
		return rewritten
	})
	return out, back
}

// frames returns a pump that passes each of Kafka's frames, less its size, through edit.
func frames(edit func([]byte) []byte) pump {
	return func(to, from net.Conn) {
		for {
			var size uint32
			if binary.Read(from, binary.BigEndian, &size) != nil || size < 4 || size > maxFrame {
				return
			}
			frame := make([]byte, size)
			if _, err := io.ReadFull(from, frame); err != nil {
				return
			}
			frame = edit(frame)
			if _, err := to.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)); err != nil {
				return
			}
		}
	}
}

func (k *Kafka) rewrite(frame []byte, response kmsg.Response) ([]byte, error) {
	header := 4
	if response.IsFlexible() {
		if header++; len(frame) < header || frame[4] != 0 {
			return nil, errors.New("its header has tags, which no broker is known to send")
		}
	}
	var throttle int32
	if produced, ok := response.(*kmsg.ProduceResponse); ok {
		throttle = produced.ThrottleMillis
	}
	err := response.ReadFrom(frame[header:])
	if err != nil {
		return nil, err
	}
	replace := func(host *string, port *int32) {
		if *port <= 0 { // the answer is an error
			return
		}
		front, failed := k.front(net.JoinHostPort(*host, strconv.Itoa(int(*port))))
		if failed != nil {
			err = fmt.Errorf("standing in for %s: %w", *host, failed)
			return
		}
		*host, *port = front.IP.String(), int32(front.Port)
	}
	switch r := response.(type) {
	case *kmsg.MetadataResponse:
		for i := range r.Brokers {
			replace(&r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.ProduceResponse:
		r.ThrottleMillis = max(r.ThrottleMillis, throttle)
	case *kmsg.FindCoordinatorResponse:
		replace(&r.Host, &r.Port)
		for i := range r.Coordinators {
			replace(&r.Coordinators[i].Host, &r.Coordinators[i].Port)
		}
	}
	return response.AppendTo(frame[:header:header]), err
}
