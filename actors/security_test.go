package actors_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/sasl"
	"github.com/levada-streams/levada/streams"
)

// acl has a name in which ID, IN, OUT and DEAD stand for a job's own. One that ends with * is a prefix.
type acl struct{ operation, resource, name string }

// acls are the lists in docs/reference/kafka.md.
var acls = map[string][]acl{
	"run": {
		{"Read", "Topic", "IN"}, {"Write", "Topic", "OUT"}, {"Create", "Topic", "OUT"}, {"Write", "Topic", "DEAD"}, {"Create", "Topic", "DEAD"},
		{"Create", "Topic", "ID-*"}, {"Read", "Topic", "ID-*"}, {"Write", "Topic", "ID-*"}, {"DescribeConfigs", "Topic", "ID-*"},
		{"Delete", "Topic", "ID-*"}, {"Alter", "Topic", "ID-*"}, {"Read", "Group", "ID"}, {"Write", "TransactionalId", "ID-*"},
	},
	"check": {
		{"Read", "Topic", "IN"}, {"Describe", "Topic", "OUT"}, {"Describe", "Topic", "DEAD"},
		{"Read", "Topic", "ID-*"}, {"DescribeConfigs", "Topic", "ID-*"}, {"Describe", "Group", "ID"},
	},
	"redrive": {
		{"Read", "Topic", "DEAD"}, {"Read", "Topic", "ID-*"}, {"Write", "Topic", "ID-*"},
		{"Read", "Group", "ID-redrive"}, {"Write", "TransactionalId", "ID-*"},
	},
	"reset": {
		{"Read", "Topic", "IN"}, {"Read", "Topic", "DEAD"}, {"Read", "Topic", "ID-*"}, {"Write", "Topic", "ID-*"}, {"Delete", "Topic", "ID-*"},
		{"Delete", "Group", "ID"}, {"Delete", "Group", "ID-redrive"}, {"Write", "TransactionalId", "ID-*"},
	},
}

// securedJob has dead letters, and no source or sink under its own prefix.
type securedJob struct {
	*job
	broker *apachekafka.Secured
	names  *strings.Replacer
	top    *streams.Topology
	users  int
}

func newSecuredJob(t *testing.T, broker *apachekafka.Secured) *securedJob {
	j := &securedJob{job: newJobOn(t, broker.Addrs(), 1), broker: broker}
	id := j.config.ID
	j.out.Name = "out-" + id
	j.names = strings.NewReplacer("ID", id, "IN", j.in.Name, "OUT", j.out.Name, "DEAD", "dead-"+id)
	j.top, _ = j.vetting("dead-"+id, "2")
	j.send(repeat(2, 2)...)
	return j
}

// allowed makes the job log in as a new user, who has these ACLs alone.
func (j *securedJob) allowed(list ...acl) func(*actors.Config) {
	j.users++
	user := fmt.Sprint(j.config.ID, j.users)
	var creations []*sarama.AclCreation
	for _, a := range list {
		name, prefix := strings.CutSuffix(j.names.Replace(a.name), "*")
		c := &sarama.AclCreation{
			Resource: sarama.Resource{ResourceName: name, ResourcePatternType: sarama.AclPatternLiteral},
			Acl:      sarama.Acl{Principal: "User:" + user, Host: "*", PermissionType: sarama.AclPermissionAllow},
		}
		if prefix {
			c.ResourcePatternType = sarama.AclPatternPrefixed
		}
		rig.Must(j.t, errors.Join(c.Operation.UnmarshalText([]byte(a.operation)), c.ResourceType.UnmarshalText([]byte(a.resource))))
		creations = append(creations, c)
	}
	rig.Must(j.t, j.broker.Allow(j.Ctx, creations...))
	return func(c *actors.Config) {
		c.Brokers, c.TLS = []string{j.broker.SASL}, &tls.Config{RootCAs: j.broker.Roots}
		c.SASL = sasl.Token(func(context.Context) (string, error) {
			return apachekafka.UnsignedToken(user, time.Now().Add(time.Hour)), nil
		})
	}
}

// except leaves the right to see the resource, so that the operation itself is refused.
func except(list []acl, missing acl) []acl {
	list = slices.Clone(list)
	list[slices.Index(list, missing)].operation = "Describe"
	return list
}

func (j *securedJob) wantNamed(err error, a acl) {
	j.t.Helper()
	name, prefix := strings.CutSuffix(j.names.Replace(a.name), "*")
	if !prefix {
		name += `"`
	}
	wantError(j.t, err, fmt.Sprintf(`an ACL that allows %s on %s "%s`, a.operation, a.resource, name))
}

func (j *securedJob) client(as func(*actors.Config)) *kafka.Client {
	c := j.config
	as(&c)
	client, err := kafka.New(kafka.Config{Brokers: c.Brokers, TLS: c.TLS, SASL: c.SASL, Logger: c.Logger})
	rig.Must(j.t, err)
	j.t.Cleanup(client.Close)
	return client
}

func TestOnASecuredBroker(t *testing.T) {
	if !kafkatest.Real() {
		t.Skip("needs Apache Kafka")
	}
	t.Parallel()
	broker, err := apachekafka.StartSecured(t.Context(), t.TempDir())
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, broker.Close()) })
	// The cases mostly wait, so they all run at once, whatever -parallel says.
	var cases sync.WaitGroup
	defer cases.Wait()
	run := func(name string, test func(*securedJob)) {
		cases.Go(func() { t.Run(name, func(t *testing.T) { test(newSecuredJob(t, broker)) }) })
	}
	run("logins", testLogins)
	run("sessions expire", testReauthentication)
	run("the lists are enough", testListedACLs)
	run("upkeep", testUpkeepACLs)
	run("unseen source", func(j *securedJob) {
		j.wantNamed(j.start(j.top, j.allowed(acls["run"][1:]...)).wait(), acl{"Describe", "Topic", "IN"})
	})
	for _, missing := range acls["run"] {
		if missing.operation == "Delete" || missing.operation == "Alter" || missing.name == "DEAD" {
			continue // the first two are upkeep, and the last is a sink
		}
		run(fmt.Sprint(missing), func(j *securedJob) {
			j.wantNamed(j.start(j.top, j.allowed(except(acls["run"], missing)...), untilEnd).wait(), missing)
		})
	}
}

func testLogins(j *securedJob) {
	b, admin := j.broker, apachekafka.Admin
	trusting, mutual := &tls.Config{RootCAs: b.Roots}, &tls.Config{RootCAs: b.Roots, Certificates: []tls.Certificate{b.Client}}
	expired := func(context.Context) (string, error) {
		return apachekafka.UnsignedToken(admin, time.Now().Add(-time.Hour)), nil
	}
	var asked atomic.Int64
	late := func(context.Context) (string, error) {
		if asked.Add(1) < 3 {
			return "", errors.New("the token endpoint is down")
		}
		return apachekafka.UnsignedToken(admin, time.Now().Add(time.Hour)), nil
	}
	for _, c := range []struct {
		addr  string
		tls   *tls.Config
		login sasl.Login
		want  string
	}{
		{b.MutualTLS, mutual, nil, ""},
		{b.SASL, trusting, sasl.Plain(admin, b.Password), ""},
		{b.SASL, trusting, sasl.SCRAMSHA256(admin, b.Password), ""},
		{b.SASL, trusting, sasl.SCRAMSHA512(admin, b.Password), ""},
		{b.SASL, trusting, sasl.Token(late), ""},
		{b.SASL, trusting, sasl.Plain(admin, "wrong"), `refused the PLAIN login of user "admin"`},
		{b.SASL, trusting, sasl.SCRAMSHA512(admin, "wrong"), `refused the SCRAM-SHA-512 login of user "admin"`},
		{b.SASL, trusting, sasl.Token(expired), "refused the OAUTHBEARER token"},
		{b.SASL, trusting, nil, "expects a SASL login"},
		{b.SASL, &tls.Config{}, nil, "certificate is not trusted"},
		{b.SASL, nil, nil, "expects TLS"},
		{b.MutualTLS, trusting, nil, "may need a client certificate"},
		{b.Addrs()[0], trusting, nil, "does not speak TLS"},
		{b.Addrs()[0], nil, sasl.Plain(admin, b.Password), "takes no SASL login"},
	} {
		_, err := j.idle(j.top, func(to *actors.Config) { to.Brokers, to.TLS, to.SASL = []string{c.addr}, c.tls, c.login }).Check(j.Ctx)
		if c.want == "" {
			rig.Must(j.t, err)
		} else {
			wantError(j.t, err, c.want)
		}
	}
}

// sessions counts connections and logins.
type sessions struct{ dials, logins atomic.Int64 }

func (s *sessions) Dial(network, addr string) (net.Conn, error) {
	s.dials.Add(1)
	return net.Dial(network, addr)
}

func (s *sessions) hook(c *sarama.Config) {
	c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, s
	begin := c.Net.SASL.SCRAMClientGeneratorFunc
	c.Net.SASL.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient {
		s.logins.Add(1)
		return begin()
	}
}

func testReauthentication(j *securedJob) {
	var s sessions
	top, counts := j.counting()
	n := j.start(top, func(c *actors.Config) {
		c.Brokers, c.TLS = []string{j.broker.SASL}, &tls.Config{RootCAs: j.broker.Roots}
		c.SASL, c.Sarama = sasl.SCRAMSHA256(apachekafka.Admin, j.broker.Password), s.hook
	})
	rounds := 2
	kafkatest.Wait(j.t, "open connections to log in again while the job commits", func() bool {
		again := s.logins.Load() - s.dials.Load()
		j.send(repeat(2, 1)...)
		rounds++
		await(j.job, n, counts, "k0", int64(rounds))
		return again >= 10
	})
	rig.Must(j.t, n.stop())
	j.wantOutput(counted(2, rounds))
}

func testListedACLs(j *securedJob) {
	check := j.idle(j.top, j.allowed(acls["check"]...))
	_, err := check.Check(j.Ctx)
	rig.Must(j.t, err)
	j.finish(j.top, j.allowed(acls["run"]...))
	j.wantOutput(counted(2, 1))
	_, err = check.Check(j.Ctx)
	rig.Must(j.t, err)
	j.redrive(j.idle(j.top, j.allowed(acls["redrive"]...)), actors.Redriven{Fed: 2})
	// Once the topics exist, nothing need be created.
	j.finish(j.top, j.allowed(slices.DeleteFunc(slices.Clone(acls["run"]), func(a acl) bool { return a.operation == "Create" })...))

	reset := func(list []acl) (actors.Deletions, error) {
		return j.idle(j.top, j.allowed(list...)).Reset(j.Ctx, actors.ResetOptions{})
	}
	_, err = reset(acls["reset"][1:]) // Kafka would list the group's offsets without the source's
	j.wantNamed(err, acl{"Describe", "Topic", "IN"})
	for _, missing := range []acl{{"Read", "Topic", "IN"}, {"Delete", "Group", "ID"}, {"Delete", "Topic", "ID-*"}} {
		_, err = reset(except(acls["reset"], missing))
		j.wantNamed(err, missing)
	}
	_, err = reset(acls["reset"])
	rig.Must(j.t, err)
	if offsets, err := j.GroupOffsets(j.Ctx, j.config.ID); len(offsets) > 0 || err != nil {
		j.t.Errorf("the reset left the offsets %v, %v", offsets, err)
	}
}

// A run purges and grows its own topics only now and then, so this makes the requests itself.
func testUpkeepACLs(j *securedJob) {
	topic := j.config.ID + "-by-key-repartition"
	_, err := j.CreateTopic(j.Ctx, topic, 1, nil)
	rig.Must(j.t, err)
	before := map[record.Partition]int64{{Topic: topic}: 0}
	denied, allowed := j.client(j.allowed(acl{"Describe", "Topic", "ID-*"})), j.client(j.allowed(acls["run"]...))
	j.wantNamed(denied.Purge(j.Ctx, before), acl{"Delete", "Topic", topic})
	j.wantNamed(denied.AddPartitions(j.Ctx, topic, 2), acl{"Alter", "Topic", topic})
	rig.Must(j.t, errors.Join(allowed.Purge(j.Ctx, before), allowed.AddPartitions(j.Ctx, topic, 2)))
}
