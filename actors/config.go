package actors

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"github.com/IBM/sarama"
	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/trace"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/sasl"
)

// Config says where and how a topology runs. ID, Dir and Brokers are required.
type Config struct {
	// ID names the job. It is its consumer group, and the prefix of its own topics and transactional ids.
	ID string
	// Dir is the folder under which this node keeps its state, in a subfolder named ID. One node at a time can use that.
	Dir     string
	Brokers []string
	// TLS secures the connections to the brokers; with a certificate it is mutual. Nil means plaintext.
	TLS *tls.Config
	// SASL is how to log in to the brokers. Nil means no login.
	SASL sasl.Login

	// Replication is how many replicas each topic gets that the job creates, sinks too. Zero means the brokers' default.
	// If that is 1 although there are more brokers, it means up to 3, and with 3 a min.insync.replicas of 2.
	Replication int
	// TopicSettings are Kafka's settings for the internal topics that the job creates, such as min.insync.replicas,
	// which its sinks get too.
	// Those that would lose data are refused. Like Replication, they do not change a topic that exists.
	TopicSettings map[string]string

	// Cluster says how this node meets the others that run the same ID. The zero value suits nodes on one machine.
	Cluster cluster.Config
	// Standbys is how many other nodes keep a copy of each task's state, ready to take over. Give every node the same.
	Standbys int
	// KeepMoved is how long the files of a task that has moved away stay, in case it comes back. Zero means 10 minutes.
	KeepMoved time.Duration

	// CommitInterval is how often the tasks commit. Zero means every 31 ms, and less often when they write to
	// many partitions, have only a trickle of records, or are far behind.
	CommitInterval time.Duration
	// Compression is the codec of what the job writes: "none", "lz4", "snappy", "zstd" or "gzip". Empty means none.
	// It saves the brokers' disks and network, for CPU on both sides.
	Compression string
	// Memory is the node's budget for input, output and state, in bytes. Zero means 128 MiB.
	Memory int64

	// UntilEnd makes Run return once all that the input held at its start has been processed and committed.
	UntilEnd bool
	// CloseWindows, with UntilEnd, also ends event time there. The job can then take no more input.
	CloseWindows bool
	// AtEnd, with UntilEnd, is called at the end, while the stores can still be queried. Run closes once it returns,
	// which it must do when its context ends.
	AtEnd func(context.Context)
	// RemoveState deletes the local files when Run closes. Kafka still has all the state.
	RemoveState bool
	// SkipLostHistory goes on with what is left when Kafka has deleted changelog or repartition records that the job
	// needs, rather than ending it. Results then lack whatever those held. The choice is remembered for each loss.
	SkipLostHistory bool
	// Rebuild names steps, stores, views or sinks to fill again before the node joins, with all that follows them. Their sinks are
	// then brought to the new results. It is done once for each version of the job. To have it done again, as when a function
	// has changed, add a new label to a name: "totals@2". A new build of a program is refused if it has the last one's label.
	Rebuild []string
	// RebuildSince has a rebuild read only the records with timestamps from then on, and accept that earlier ones may be gone.
	RebuildSince time.Time
	// RebuildSoleWriter says that no other program writes the job's sinks, so that a rebuild may delete any row there that the job
	// no longer has. Without it, a rebuild stops and asks if it cannot tell that the job wrote such a row.
	RebuildSoleWriter bool
	// CloseTimeout is how long a cancelled Run waits for other nodes to warm up, and then how long a task may take to
	// commit and flush. Zero means 20 seconds. What is left undone is done again by the task's next owner.
	CloseTimeout time.Duration

	// System hosts the job's actors, and is never shut down by it. Nil means a private one.
	// The actors are spawned under levada-ID, and are gone when Run returns. Shut the system down only after that.
	// A message that reaches a stopped task is not logged, but is a DeadLetterEvent on the system's event stream.
	System *actor.ActorSystem
	// Logger gets the job's logs. Each line has the attribute app, and a task's has task. Nil means slog's default.
	Logger *slog.Logger
	// Traces gets the job's spans. Nil means none. All have the attributes levada.app, levada.stage and levada.partition,
	// and one that fails has the error as its status.
	//
	// Each commit of a task is a trace of its own, levada.commit, in which levada.processed counts the records and timers
	// and levada.bytes what they wrote. So is each start of a task until it has replayed its changelogs, levada.restore,
	// in which levada.restored counts the records. Each attempt of MapAsync or Deliver is a span levada.call, with
	// levada.step, in the trace of its record if that has one.
	Traces trace.TracerProvider
	// Sarama may change the Kafka client's settings, such as timeouts. It is applied after TLS, SASL and Compression.
	Sarama func(*sarama.Config)
}

const minMemory = 1 << 20

var appID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

func (c *Config) check() error {
	var errs []error
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	refuse(!appID.MatchString(c.ID),
		"%q cannot be an application id; use 1 to 100 letters, digits, '.', '_' and '-', starting with a letter or digit", c.ID)
	refuse(c.Dir == "", "no folder is given for the state")
	refuse(len(c.Brokers) == 0, "no broker is given")
	refuse(c.CommitInterval != 0 && c.CommitInterval < time.Millisecond, "the commit interval %v is under 1 ms", c.CommitInterval)
	refuse(c.Memory != 0 && c.Memory < minMemory, "a memory budget of %d bytes is under the least, %d", c.Memory, minMemory)
	refuse(c.CloseWindows && !c.UntilEnd, "windows can be closed only by a run to the end")
	refuse(c.AtEnd != nil && !c.UntilEnd, "AtEnd is called only by a run to the end")
	refuse(!c.RebuildSince.IsZero() && len(c.Rebuild) == 0, "a time to rebuild since is given, but nothing to rebuild")
	refuse(c.CloseTimeout < 0, "the close timeout %v is negative", c.CloseTimeout)
	refuse(c.Standbys < 0, "the number of standbys, %d, is negative", c.Standbys)
	refuse(c.KeepMoved < 0, "the time to keep the state of moved tasks, %v, is negative", c.KeepMoved)
	return errors.Join(append(errs, deploy.CheckSettings(c.TopicSettings, c.Replication), c.Cluster.Validate())...)
}

func (c Config) withDefaults() Config {
	c.Memory = cmp.Or(c.Memory, 128<<20)
	c.CloseTimeout = cmp.Or(c.CloseTimeout, 20*time.Second)
	c.KeepMoved = cmp.Or(c.KeepMoved, 10*time.Minute)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("app", c.ID)
	return c
}

// mode is what all the nodes of a job must agree on, in words.
func (c *Config) mode() string {
	switch {
	case c.CloseWindows:
		return "to the end of the input and of time"
	case c.UntilEnd:
		return "to the end of the input"
	}
	return ""
}
