package sasl_test

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/sasl"
)

const remoteHost = "kafka.invalid"

// detour leads every connection to a broker on loopback, and counts those that were meant for remoteHost.
type detour struct {
	to     string
	remote atomic.Int32
}

func (d *detour) Dial(network, addr string) (net.Conn, error) {
	if host, _, _ := net.SplitHostPort(addr); host == remoteHost {
		d.remote.Add(1)
	}
	return net.Dial(network, d.to)
}

func (d *detour) apply(c *sarama.Config) { c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, d }

func TestASecretLeavesTheMachineOnlyOverTLS(t *testing.T) {
	broker := rig.Fake(t, 1, kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", "pass"), kfake.Superuser("SCRAM-SHA-256", "ann", "pass"))
	way, plain := &detour{to: broker.ListenAddrs()[0]}, sasl.Plain("ann", "pass")
	reach := func(seed string, login sasl.Login, change func(*sarama.Config)) error {
		client, err := kafka.New(kafka.Config{Brokers: []string{seed}, SASL: login, Sarama: change, Impatient: true})
		if err != nil {
			return err
		}
		defer client.Close()
		_, err = client.GroupOffsets(t.Context(), "group")
		return err
	}
	const remote, cause = remoteHost + ":9092", "would show its secret to the network"
	wantRefusal(t, reach(remote, plain, way.apply), cause)
	wantRefusal(t, reach(remote, sasl.TokenFile("token"), way.apply), cause)

	broker.ControlKey(int16(kmsg.FindCoordinator), func(request kmsg.Request) (kmsg.Response, error, bool) {
		answer := request.ResponseKind().(*kmsg.FindCoordinatorResponse)
		answer.NodeID, answer.Host, answer.Port = 7, remoteHost, 9092
		return answer, nil, true
	})
	wantRefusal(t, reach(way.to, plain, way.apply), cause)
	if n := way.remote.Load(); n > 0 {
		t.Errorf("%d connections were opened to the remote broker", n)
	}

	rig.Must(t, reach(way.to, plain, way.apply))
	rig.Must(t, reach(remote, sasl.SCRAMSHA256("ann", "pass"), way.apply))
	rig.Must(t, reach(remote, nil, func(c *sarama.Config) {
		plain(c)
		way.apply(c)
	}))
}
