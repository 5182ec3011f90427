//go:build synctests

package simulation

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/history"
)

const (
	group                      = "group"
	input, output, deadLetters = "input", "output", "dead-letters"
	inputProducer              = "input-producer"

	heartbeat        = 500 * time.Millisecond
	sessionTimeout   = 4 * time.Second
	drainTimeout     = 3 * time.Second
	rebalanceTimeout = time.Minute
	slowestCall      = 3 * drainTimeout
)

type (
	driver   string
	protocol string
)

const (
	run, runBatch, stream, generations driver   = "Run", "RunBatch", "Stream", "Generations"
	cooperative, eager, static, kip848 protocol = "cooperative", "eager", "static", "KIP-848"
)

func (d driver) streams() bool { return d == stream || d == generations }

// setup is the part of a configuration that seeds take in turn, so that none is left to chance.
type setup struct {
	guarantee weir.Guarantee
	ordering  weir.Ordering
	driver    driver
	protocol  protocol
}

var setups = func() (all []setup) {
	for _, p := range []protocol{cooperative, eager, static, kip848} {
		for _, d := range []driver{run, runBatch, stream, generations} {
			for _, o := range weir.Orderings() {
				for _, g := range weir.Guarantees() {
					if !d.streams() || o != weir.ByKey && g != weir.ExactlyOnce {
						all = append(all, setup{g, o, d, p})
					}
				}
			}
		}
	}
	return all
}()

func (s setup) String() string {
	return fmt.Sprintf("%v, %v, %s, %s", s.guarantee, s.ordering, s.driver, s.protocol)
}

func (s setup) promises() history.Promises {
	if s.driver.streams() {
		s.ordering = weir.Unordered
	}
	return history.Promises{Guarantee: s.guarantee, Ordering: s.ordering}
}

func (s setup) retries() bool {
	return s.guarantee == weir.AtLeastOnce || s.guarantee == weir.ExactlyOnce
}

// config leaves out what differs between members.
func (s setup) config(d *dice) weir.ConsumerConfig {
	cfg := weir.ConsumerConfig{
		Group: group, Topics: []string{input}, Guarantee: s.guarantee, Ordering: s.ordering,
		DrainTimeout:     drainTimeout,
		CommitInterval:   pick(d, 200*time.Millisecond, time.Second),
		Concurrency:      pick(d, 0, 0, 2, 8),
		MaxUncommitted:   pick[int64](d, 0, 0, 10),
		MaxBufferedBytes: pick[int64](d, 0, 1<<20),
		BatchSize:        pick(d, 0, 2, 5),
		BatchWait:        pick(d, 0, 0, 50*time.Millisecond),
		Kafka: []kgo.Opt{
			kgo.HeartbeatInterval(heartbeat), kgo.SessionTimeout(sessionTimeout), kgo.RebalanceTimeout(rebalanceTimeout),
		},
	}
	if s.retries() {
		cfg.Retry = weir.RetryPolicy{MaxDelay: time.Second}
		if d.oneIn(2) {
			cfg.Retry.MaxAttempts, cfg.Retry.DeadLetterTopic = 3, deadLetters
		}
	}
	cfg.ManualCommit = s.guarantee == weir.AtLeastOnce && d.oneIn(3)
	switch s.protocol {
	case eager:
		cfg.Kafka = append(cfg.Kafka, kgo.Balancers(kgo.RangeBalancer()))
	case kip848:
		cfg.Kafka = append(cfg.Kafka, kgo.ServerSideBalancer())
	case cooperative, static:
	}
	return cfg
}

// dice are one stream of a seed's random numbers. They are safe for concurrent use.
type dice struct {
	mu     sync.Mutex
	source *rand.Rand
}

func newDice(seed uint64) *dice { return &dice{source: rand.New(rand.NewPCG(seed, 0))} }

// split returns dice whose use does not change what these give later.
func (d *dice) split() *dice { return newDice(uint64(d.below(1 << 30))) }

func (d *dice) below(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source.IntN(n)
}

func (d *dice) oneIn(n int) bool { return d.below(n) == 0 }

func (d *dice) upTo(longest time.Duration) time.Duration {
	return time.Duration(1+d.below(int(longest.Milliseconds()))) * time.Millisecond
}

func pick[T any](d *dice, choices ...T) T { return choices[d.below(len(choices))] }
