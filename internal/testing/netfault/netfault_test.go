package netfault_test

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/netfault"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dial(t *testing.T, network, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial(network, address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func send(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	must(t, err)
}

func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func expectSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	if n, err := conn.Read(make([]byte, 16)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes, %v; want silence", n, err)
	}
}

func expectHangUp(t *testing.T, conn net.Conn) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	if n, err := conn.Read(make([]byte, 16)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes, %v; want a hang-up", n, err)
	}
}

func TestACutHoldsAStreamAndABreakEndsIt(t *testing.T) {
	t.Parallel()
	target, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer target.Close()
	r := netfault.NewRelay(t)
	r.To(target.Addr().String())
	connect := func() (near, far net.Conn) {
		near = dial(t, "tcp", r.Addr())
		far, err := target.Accept()
		must(t, err)
		t.Cleanup(func() { far.Close() })
		return near, far
	}

	near, far := connect()
	send(t, far, "hello")
	expect(t, near, "hello")
	r.Cut()
	send(t, near, "late")
	must(t, near.Close())
	expectSilence(t, far)
	r.Heal()
	expect(t, far, "late")
	expectHangUp(t, far)

	near, far = connect()
	r.Cut()
	send(t, near, "lost")
	r.Break()
	expectHangUp(t, far)
	expectHangUp(t, near)
	expectHangUp(t, dial(t, "tcp", r.Addr()))
	r.Heal()
	near, far = connect()
	send(t, near, "again")
	expect(t, far, "again")
}

func TestACutLosesDatagrams(t *testing.T) {
	t.Parallel()
	target, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer target.Close()
	go func() {
		for b := make([]byte, 16); ; {
			n, from, err := target.ReadFrom(b)
			if err != nil {
				return
			}
			_, _ = target.WriteTo(b[:n], from)
		}
	}()
	r := netfault.NewRelay(t)
	r.To(target.LocalAddr().String())
	conn := dial(t, "udp", r.Addr())
	send(t, conn, "one")
	expect(t, conn, "one")
	r.Cut()
	send(t, conn, "two")
	expectSilence(t, conn)
	r.Heal()
	// The first sender's socket is left out, as a slow relay may read its datagram only now.
	conn = dial(t, "udp", r.Addr())
	send(t, conn, "three")
	expect(t, conn, "three")
}

func TestOneClientIsCutOffFromKafka(t *testing.T) {
	t.Parallel()
	var brokers []string
	if kafkatest.Real() {
		brokers = kafkatest.Brokers(t)
	} else {
		brokers = kafkatest.Cluster(t, 3).Addrs()
	}
	for _, version := range []sarama.KafkaVersion{sarama.V2_1_0_0, sarama.MaxVersion} {
		config := sarama.NewConfig()
		config.Version, config.Metadata.Retry.Backoff, config.Metadata.Retry.Max = version, 50*time.Millisecond, 600
		direct, err := sarama.NewClient(brokers, config)
		must(t, err)
		defer direct.Close()
		k := netfault.NewKafka(t, brokers[:1])
		client, err := sarama.NewClient(k.Addrs(), config)
		must(t, err)
		defer client.Close()

		coordinator, err := client.Coordinator(kafkatest.Name(t))
		must(t, err)
		known := append(client.Brokers(), coordinator)
		if len(known) != len(direct.Brokers())+1 {
			t.Fatalf("the client knows %d brokers of %d", len(known)-1, len(direct.Brokers()))
		}
		answers := make(chan error, len(known))
		for _, b := range known {
			if slices.ContainsFunc(direct.Brokers(), func(d *sarama.Broker) bool { return d.Addr() == b.Addr() }) {
				t.Fatalf("the client has learnt the broker's own address %s", b.Addr())
			}
		}
		k.Cut()
		for _, b := range known {
			go func() {
				_ = b.Open(config) // It may be open already.
				_, err := b.GetMetadata(sarama.NewMetadataRequest(sarama.V2_1_0_0, nil))
				answers <- err
			}()
		}
		must(t, direct.RefreshMetadata())
		select {
		case err := <-answers:
			t.Fatalf("a request ended during the cut: %v", err)
		case <-time.After(100 * time.Millisecond):
		}
		k.Heal()
		for range known {
			must(t, <-answers)
		}
	}
}
