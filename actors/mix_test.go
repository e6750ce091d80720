package actors_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// mix does things to a shop in an order, and with kills at places, that a seed chooses.
type mix struct {
	*shop
	random *rand.Rand
	// bulk is a second input, whose one store is large enough to be worth a copy.
	bulk     *job
	versions int
}

func (m *mix) topology() *streams.Topology {
	top := m.shop.topology()
	streams.Count(streams.ReadStream(top, m.bulk.in), "bulk").To(m.sink("bulk"))
	return top
}

// despiteKills kills an operation up to twice, at one of its first so many requests, and then lets it finish.
func (m *mix) despiteKills(requests int, do func(context.Context, func(*actors.Config)) error) {
	m.t.Helper()
	for kills := m.random.IntN(3); kills > 0; kills-- {
		if !m.killedAt(1+m.random.IntN(requests), do) {
			return
		}
	}
	rig.Must(m.t, do(m.Ctx, func(*actors.Config) {}))
}

// runPartly leaves input unread, records in repartitions and transactions open.
func (m *mix) runPartly() {
	m.sell(20+m.random.IntN(200), 40)
	m.killedAt(30+m.random.IntN(80), func(ctx context.Context, fused func(*actors.Config)) error {
		return m.app(m.topology(), untilEnd, fused).Run(ctx)
	})
}

func (m *mix) rescale() {
	m.userTasks, m.windowTasks = 1+m.random.IntN(4), 1+m.random.IntN(4)
	m.despiteKills(30, func(ctx context.Context, fused func(*actors.Config)) error {
		return m.app(m.topology(), fused).Rescale(ctx, actors.StateOptions{})
	})
}

func (m *mix) rebuild() {
	m.versions++
	name := []string{"totals", "bands", "tens", "windows"}[m.random.IntN(4)]
	switch name {
	case "totals":
		m.factor, m.least = 1+m.random.Int64N(9), m.random.Int64N(50)
	case "bands":
		m.modulus = 2 + m.random.Int64N(6)
	default:
		m.tenth++
	}
	m.t.Log("rebuilding", name)
	m.despiteKills(200, func(ctx context.Context, fused func(*actors.Config)) error {
		return m.app(m.topology(), untilEnd, fused, rebuilding(fmt.Sprint(name, "@", m.versions))).Run(ctx)
	})
}

func (m *mix) backUpAndRestore() {
	n := m.start(m.topology()) // which ends the transactions that a kill has left open
	rig.Must(m.t, n.WaitReady(m.Ctx))
	m.sell(100, 40)
	rig.Must(m.t, n.stop())
	path := filepath.Join(m.t.TempDir(), "shop")
	rig.Must(m.t, m.app(m.topology()).Backup(m.Ctx, path, actors.StateOptions{}))
	_, err := m.app(m.topology()).Reset(m.Ctx, actors.ResetOptions{})
	rig.Must(m.t, err)
	m.despiteKills(30, func(ctx context.Context, fused func(*actors.Config)) error {
		return m.app(m.topology(), fused).Restore(ctx, path, actors.StateOptions{})
	})
}

// copyToAPeer has a node with an empty disk take over from one that is then gone for good.
func (m *mix) copyToAPeer() {
	m.finish(m.topology())
	withStandby := func(c *actors.Config) { c.Standbys = 1 }
	old := m.start(m.topology(), withStandby)
	rig.Must(m.t, old.WaitReady(m.Ctx))
	m.config.Dir = m.t.TempDir()
	slow := m.holdUntilCopies("-bulk-changelog", 1)
	heir := m.start(m.topology(), withStandby, slow.hook)
	m.sell(50, 40)
	kafkatest.Wait(m.t, "a copy to begin", func() bool { return slow.Load() > 0 })
	rig.Must(m.t, old.stop())
	rig.Must(m.t, heir.WaitReady(m.Ctx))
	rig.Must(m.t, heir.stop())
}

// LEVADA_TEST_SEEDS asks for more seeds.
func TestRebuildsRescalesRestoresAndCopiesMixWithKills(t *testing.T) {
	t.Parallel()
	seeds, _ := strconv.Atoi(os.Getenv("LEVADA_TEST_SEEDS"))
	for seed := range uint64(cmp.Or(seeds, 2)) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 20))
			m := &mix{shop: newShop(t, 1+random.IntN(3)), random: random}
			m.bulk = newJobOn(t, m.config.Brokers, 1)
			m.bulk.send(repeat(manyKeys/2, 1)...)
			m.sell(50, 40)
			m.finish(m.topology())
			steps := []func(){m.rescale, m.rescale, m.rebuild, m.rebuild, m.backUpAndRestore, m.copyToAPeer}
			for _, i := range random.Perm(len(steps)) {
				m.runPartly()
				steps[i]()
			}
			m.bulk.send(repeat(manyKeys/2, 1)...)
			m.sell(30, 40)
			m.checkOn(m.topology())
			rig.Equal(t, len(m.records(m.sink("bulk").Name)), manyKeys)
			for key, n := range m.rows("bulk") {
				if n != 2 {
					t.Fatalf("%s was counted %d times", key, n)
				}
			}
		})
	}
}
