//go:build synctests

package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/history"
)

// member is one life of one process.
type member struct {
	*world
	name string
	dice *dice
	host *host

	client   *weir.Client
	consumer *weir.Consumer
	producer *weir.Producer[string, string] // ExactlyOnce only

	ctx   context.Context // ends when it is told to go
	stop  context.CancelFunc
	calls atomic.Int64
	gone  atomic.Bool
	owned sync.Map // the partitions that it has been told of
}

// startMember returns nil if the member cannot connect.
func startMember(w *world, place int) *member {
	m := &member{world: w, name: fmt.Sprint("m", w.joined), dice: w.dice.split()}
	m.host = newHost(w, m.name)
	var err error
	m.client, err = weir.Connect(w.t.Context(), weir.ClientConfig{
		Brokers: w.brokers.ListenAddrs(),
		Kafka:   []kgo.Opt{kgo.Dialer(m.host.dial)},
		Logger:  slog.New(slog.NewTextHandler(m, &slog.HandlerOptions{ReplaceAttr: dropTime})),
	})
	if err != nil {
		m.host.close()
		w.journal.note(history.Noted, m.name, "cannot connect: %v", err)
		return nil
	}
	if m.consumer, err = weir.NewConsumer(m.client, m.configure(place)); err != nil {
		w.t.Fatal(err)
	}
	if w.setup.guarantee == weir.ExactlyOnce {
		m.producer, err = weir.NewProducer(m.client, weir.ProducerConfig[string, string]{Value: weir.String(), Transactional: true})
		w.must(err)
	}
	m.ctx, m.stop = context.WithCancel(w.t.Context())
	w.journal.note(history.Noted, m.name, "joins")
	w.running.Go(m.live)
	if w.config.ManualCommit {
		w.running.Go(m.commitByHand)
	}
	return m
}

// Write takes a line of the member's log.
func (m *member) Write(line []byte) (int, error) {
	m.journal.note(history.Noted, m.name, "%s", strings.TrimSpace(string(line)))
	return len(line), nil
}

func dropTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

func (m *member) record(kind history.Kind, tp weir.TopicPartition, offset int64) {
	m.journal.add(history.Event{Kind: kind, Member: m.name, Topic: tp.Topic, Partition: tp.Partition, Offset: offset})
}

func (m *member) configure(place int) weir.ConsumerConfig {
	cfg := m.config
	if m.setup.protocol == static {
		cfg.Kafka = append(slices.Clone(cfg.Kafka), kgo.InstanceID(fmt.Sprint("place-", place)))
	}
	cfg.OnAssigned = func(ctx context.Context, c *weir.Consumer, positions weir.Offsets) error {
		for tp, offset := range positions {
			m.journal.add(history.Event{
				Kind: history.Assigned, Member: m.name, Topic: tp.Topic, Partition: tp.Partition, Offset: offset, Generation: c.State().Generation,
			})
			m.owned.Store(tp, true)
		}
		if m.dice.oneIn(8) {
			m.seek(ctx, pick(m.dice, slices.Collect(maps.Keys(positions))...), m.dice)
		}
		return nil
	}
	cfg.OnRevoked = func(_ context.Context, partitions []weir.TopicPartition, lost bool) {
		kind := history.Revoked
		if lost {
			kind = history.Lost
		}
		for _, tp := range partitions {
			m.owned.Delete(tp)
			m.record(kind, tp, 0)
		}
	}
	cfg.OnCommit = func(committed weir.Offsets) {
		for tp, offset := range committed {
			m.record(history.Committed, tp, offset)
		}
	}
	return cfg
}

func (m *member) live() {
	err := m.drive()
	if m.ctx.Err() == nil {
		m.t.Errorf("%s stopped by itself: %v", m.name, err)
	}
	m.stop()
	closeErr := m.consumer.Close(m.t.Context())
	if (err != nil || closeErr != nil) && m.peaceful {
		m.t.Errorf("%s did not stop cleanly, though nothing was broken: %v, %v", m.name, err, closeErr)
	}
	m.journal.note(history.Noted, m.name, "has stopped: %v", closeErr)
	if m.producer != nil {
		m.must(m.producer.Close(m.t.Context()))
	}
	m.client.Close()
	m.host.close()
	m.gone.Store(true)
}

func (m *member) commitByHand() {
	for cluster.Sleep(m.ctx, m.dice.upTo(time.Second)) {
		if err := m.consumer.Commit(m.ctx); err != nil {
			m.journal.note(history.Noted, m.name, "Commit returned %v", err)
		}
	}
}

func (m *member) leave() {
	m.journal.note(history.Noted, m.name, "leaves")
	m.stop()
}

// crash makes the member vanish from the network and the history, and lets it stop unseen.
func (m *member) crash() {
	m.journal.add(history.Event{Kind: history.Crashed, Member: m.name})
	m.host.close()
	m.stop()
}

func (m *member) seek(ctx context.Context, tp weir.TopicPartition, d *dice) {
	if _, owned := m.owned.Load(tp); !owned || !m.seeks || m.calm.Load() {
		return
	}
	end := m.brokers.PartitionInfo(tp.Topic, tp.Partition).LastStableOffset
	target := max(0, end-int64(d.below(pick(d, 3, 20))))
	m.record(history.Seeking, tp, target)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := m.consumer.Seek(ctx, weir.AtOffset(target), tp); err != nil {
		m.record(history.SeekFailed, tp, target)
		m.journal.note(history.Noted, m.name, "Seek returned %v", err)
		return
	}
	m.record(history.Sought, tp, target)
}
