package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/model/record"
)

// routes remembers where requests go. sarama's Client cannot stand in for it: that keeps
// topic ids to itself, and its calls cannot be interrupted.
type routes struct {
	seeds []string

	mu           sync.Mutex
	brokers      []string
	preferred    string // answered last; asking one broker keeps successive answers in order
	topics       map[string]topic
	coordinators map[Coordinator]string
}

func (r *routes) init(seeds []string) {
	r.seeds, r.preferred = seeds, seeds[0]
	r.topics = map[string]topic{}
	r.coordinators = map[Coordinator]string{}
}

// topic is one answer about a topic. It is never changed.
type topic struct {
	err     error
	id      record.TopicID
	leaders []leader
}

type leader struct {
	addr  string // empty during an election
	epoch int32
}

func (t topic) leader(index int32) (leader, error) {
	switch {
	case t.err != nil:
		return leader{}, t.err
	case index < 0 || int(index) >= len(t.leaders):
		return leader{}, sarama.ErrUnknownTopicOrPartition
	case t.leaders[index].addr == "":
		return leader{}, sarama.ErrLeaderNotAvailable
	}
	return t.leaders[index], nil
}

// layout is one answer about the cluster.
type layout struct {
	controller string
	topics     map[string]topic
}

// onAnyBroker tries each known broker once, until one answers.
func (c *Client) onAnyBroker(ctx context.Context, exchange func(*sarama.Broker) error) error {
	r := &c.routes
	r.mu.Lock()
	addrs := slices.Concat([]string{r.preferred}, r.brokers, r.seeds)
	r.mu.Unlock()

	var err, misfit error
	for i, addr := range addrs {
		if slices.Contains(addrs[:i], addr) {
			continue
		}
		err = c.call(ctx, addr, forMetadata, exchange)
		if err == nil || is[sarama.KError](err) {
			r.mu.Lock()
			r.preferred = addr
			r.mu.Unlock()
			return err
		}
		if c.ended(ctx) != nil {
			return err
		}
		if Permanent(err) && !c.admitted.Load() { // a seed that is down must not hide wrong settings
			misfit = err
		}
	}
	err = cmp.Or(misfit, err)
	c.trouble.noBrokerAnswers(err)
	return err
}

// describe asks once about the brokers and the named topics, and remembers the answer.
func (c *Client) describe(ctx context.Context, names ...string) (layout, error) {
	var response *sarama.MetadataResponse
	err := c.onAnyBroker(ctx, func(b *sarama.Broker) (err error) {
		// A nil list would ask for every topic.
		response, err = b.GetMetadata(&sarama.MetadataRequest{Version: metadataWithIDs, Topics: append([]string{}, names...)})
		if err == nil && (len(response.Brokers) == 0 || len(response.Topics) == 0 && len(names) > 0) {
			return errIncomplete
		}
		return err
	})
	if err != nil {
		return layout{}, err
	}
	if response.Version < metadataWithIDs {
		return layout{}, errTooOld
	}

	addrs := map[int32]string{}
	var brokers []string
	for _, b := range response.Brokers {
		addrs[b.ID()] = b.Addr()
		brokers = append(brokers, b.Addr())
	}
	found := layout{controller: addrs[response.ControllerID], topics: map[string]topic{}}
	for _, t := range response.Topics {
		leaders := make([]leader, len(t.Partitions))
		for _, p := range t.Partitions {
			if p.ID >= 0 && int(p.ID) < len(leaders) {
				leaders[p.ID] = leader{addrs[p.Leader], p.LeaderEpoch}
			}
		}
		described := topic{err: Needs(Refusal(t.Err), "Describe", OnTopic, t.Name), id: record.TopicID(t.Uuid), leaders: leaders}
		if described.err == nil && described.id == (record.TopicID{}) {
			described.err = errNoID
		}
		found.topics[t.Name] = described
	}

	c.routes.mu.Lock()
	defer c.routes.mu.Unlock()
	c.routes.brokers = brokers
	for name, t := range found.topics {
		c.routes.topics[name] = t
	}
	return found, nil
}

// byLeader groups the partitions that have a known leader, and says why the others have none.
func (r *routes) byLeader(ps []record.Partition) (groups map[string][]record.Partition, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	groups = map[string][]record.Partition{}
	for _, p := range ps {
		if l, why := r.topics[p.Topic].leader(p.Index); why != nil {
			err = Worse(err, fmt.Errorf("%s: %w", p, why))
		} else {
			groups[l.addr] = append(groups[l.addr], p)
		}
	}
	return groups, err
}

func (r *routes) forget(ps []record.Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range ps {
		delete(r.topics, p.Topic)
	}
}

// onLeaders runs exchange once with each leader of ps, all at the same time, and returns the worst error.
func (c *Client) onLeaders(ctx context.Context, use purpose, ps []record.Partition,
	exchange func(*connection, []record.Partition) error,
) error {
	groups, worst := c.routes.byLeader(ps)
	if worst != nil {
		found, err := c.describe(ctx, topicsOf(ps)...)
		if err != nil {
			return err
		}
		// Use this very answer: another call may already have forgotten it.
		groups, worst = (&routes{topics: found.topics}).byLeader(ps)
		if worst != nil && !retriable(worst) {
			return worst
		}
	}

	results := make(chan error, len(groups))
	for addr, led := range groups {
		ask := func() {
			err := c.borrow(ctx, addr, use, func(conn *connection) error { return exchange(conn, led) })
			if err != nil {
				c.routes.forget(led)
			}
			results <- err
		}
		if len(groups) == 1 {
			ask()
		} else {
			go ask()
		}
	}
	for range len(groups) {
		worst = Worse(worst, <-results)
	}
	return worst
}

func topicsOf(ps []record.Partition) []string {
	names := make([]string, len(ps))
	for i, p := range ps {
		names[i] = p.Topic
	}
	return distinct(names)
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
