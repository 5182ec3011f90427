//go:build synctests

package simulation

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/history"
)

// patience is how long the group may take to catch up once the faults have stopped.
const patience = 3 * time.Minute

// world is one seed's brokers and members.
type world struct {
	t          *testing.T
	setup      setup
	config     weir.ConsumerConfig
	partitions int32
	dice       *dice // the test's goroutine's

	peaceful bool // nothing breaks, which lets the checker ask for more
	seeks    bool // without any, it can count repeats exactly
	brisk    bool // bursts are long, and most calls take no time

	network kfake.VirtualNetwork
	brokers *kfake.Cluster
	journal journal
	calm    atomic.Bool
	running sync.WaitGroup

	members  [3]*member // the latest in each place
	joined   int
	refusals []*kfake.FaultHandle
}

func newWorld(t *testing.T, seed uint64) *world {
	d, s := newDice(seed), setups[seed%uint64(len(setups))]
	w := &world{
		t: t, setup: s, config: s.config(d), partitions: pick[int32](d, 1, 3, 4), dice: d,
		peaceful: d.oneIn(5), seeks: d.oneIn(2), brisk: d.oneIn(4), journal: journal{began: time.Now()},
	}
	var err error
	w.brokers, err = kfake.NewCluster(
		kfake.ListenFn(w.network.Listen), kfake.Ports(9092, 9093, 9094),
		kfake.SeedTopics(w.partitions, input, output, deadLetters),
		kfake.GroupMinSessionTimeout(sessionTimeout),
		kfake.BrokerConfigs(map[string]string{
			"group.consumer.heartbeat.interval.ms": fmt.Sprint(heartbeat.Milliseconds()),
			"group.consumer.session.timeout.ms":    fmt.Sprint(sessionTimeout.Milliseconds()),
		}),
	)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.brokers.Close)
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Errorf("the simulation itself failed: %v", err)
	}
}

// witness returns a plain franz-go client, whose connections never fail.
func (w *world) witness(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(w.brokers.ListenAddrs()...), kgo.Dialer(w.network.DialContext), kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond),
	)...)
	w.must(err)
	return client
}

// produce writes bursts of input until ctx ends, some in transactions that commit or abort.
func (w *world) produce(ctx context.Context, d *dice) {
	plain, transactional := w.witness(), w.witness(kgo.TransactionalID(inputProducer))
	defer plain.Close()
	defer transactional.Close()
	for cluster.Sleep(ctx, d.upTo(time.Second)) {
		size := 1 + d.below(12)
		if w.brisk {
			size *= 8
		}
		records := make([]*kgo.Record, size)
		for i := range records {
			records[i] = &kgo.Record{Topic: input, Partition: int32(d.below(int(w.partitions)))}
			if key := pick(d, "", "k", "k", "l", "m", "n"); key != "" {
				records[i].Key = []byte(key)
			}
		}
		kind := history.Produced
		if d.oneIn(3) {
			w.must(transactional.BeginTransaction())
			w.must(transactional.ProduceSync(w.t.Context(), records...).FirstErr())
			time.Sleep(d.upTo(300 * time.Millisecond))
			kind = pick(d, history.Produced, history.Aborted)
			w.must(transactional.EndTransaction(w.t.Context(), kind == history.Produced))
		} else {
			w.must(plain.ProduceSync(w.t.Context(), records...).FirstErr())
		}
		for _, r := range records {
			w.journal.add(history.Event{Kind: kind, Topic: input, Partition: r.Partition, Offset: r.Offset, Key: string(r.Key)})
		}
	}
}

// settle ends the faults, and waits for the group to catch up.
func (w *world) settle() {
	w.calm.Store(true)
	for _, refusal := range w.refusals {
		refusal.Remove()
	}
	for _, m := range w.present() {
		m.host.repair()
		m.consumer.ResumeAll()
	}
	w.journal.add(history.Event{Kind: history.Calm})
	for deadline := time.Now().Add(patience); !w.caughtUp(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			for _, m := range w.present() {
				w.journal.note(history.Noted, m.name, "%+v", m.consumer.Status())
			}
			w.t.Errorf("the group did not commit the end of each partition within %v", patience)
			return
		}
		if len(w.present()) == 0 {
			w.join()
		}
	}
}

func (w *world) caughtUp() bool {
	// A commit at the end is not enough: it may be ahead of delivery, or a seek may be on its way.
	if w.journal.quietFor() < drainTimeout {
		return false
	}
	commits, owned := w.commits(), 0
	for _, m := range w.present() {
		for _, p := range m.consumer.Status().Partitions {
			if p.InFlight == 0 && p.Blocker.Reason == "" {
				owned++
			}
		}
	}
	isOpen := func(p *kfake.PartitionInfo) bool { return p.LastStableOffset < p.HighWatermark }
	lags := func(p *kfake.PartitionInfo) bool { return commits[p.Partition].Offset < p.HighWatermark }
	return owned == int(w.partitions) &&
		!slices.ContainsFunc(w.brokers.PartitionInfos(input), lags) && !slices.ContainsFunc(w.brokers.PartitionInfos(output), isOpen)
}

func (w *world) commits() map[int32]kfake.GroupCommit {
	if info := w.brokers.GroupInfo(group); info != nil {
		return info.Commits[input]
	}
	return nil
}

func (w *world) stopMembers() {
	for _, m := range w.present() {
		m.leave()
	}
	w.running.Wait()
	time.Sleep(slowestCall) // A stop does not wait for a handler that outlasts the drain.
}

// recordResults adds what the brokers hold at the end.
func (w *world) recordResults() {
	for partition, commit := range w.commits() {
		w.journal.add(history.Event{Kind: history.Committed, Topic: input, Partition: partition, Offset: commit.Offset})
	}
	reader := w.witness(kgo.ConsumeTopics(output, deadLetters), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.WithDecompressor(decompressor{}))
	defer reader.Close()
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Second) // The clock moves only when all is read.
	defer cancel()
	for ctx.Err() == nil {
		reader.PollFetches(ctx).EachRecord(func(r *kgo.Record) { w.journal.add(w.result(r)) })
	}
}

func (w *world) result(r *kgo.Record) history.Event {
	e := history.Event{Kind: history.Output, Topic: input}
	if r.Topic == output {
		_, err := fmt.Sscan(string(r.Value), &e.Member, &e.Call, &e.Partition, &e.Offset)
		w.must(err)
		return e
	}
	var letter weir.Record
	for _, h := range r.Headers {
		letter.Headers = letter.Headers.Add(h.Key, h.Value)
	}
	parsed, err := weir.ParseDeadLetter(letter)
	w.must(err)
	e.Kind, e.Partition, e.Offset = history.DeadLettered, parsed.Origin.Partition, parsed.Offset
	return e
}

// decompressor keeps zstd outside the bubble. franz-go's own decoder has a finalizer that would
// close one of the bubble's channels, which is fatal.
type decompressor struct{}

var zstdDecoder, _ = zstd.NewReader(nil)

func (decompressor) Decompress(data []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec == kgo.CodecZstd {
		return zstdDecoder.DecodeAll(data, nil)
	}
	return kgo.DefaultDecompressor().Decompress(data, codec)
}
