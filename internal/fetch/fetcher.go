// Package fetch keeps each partition's queue of raw batches filled, within a byte budget, and
// turns them into records when asked. It knows nothing of groups or handlers.
package fetch

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/topic"
)

const (
	// MaxBatchBytes is the hard limit on one batch, before and after decompression.
	MaxBatchBytes = 256 << 20

	// bytesPerDecompression keeps decompressors' scratch memory in proportion to the budget.
	bytesPerDecompression = 8 << 20

	defaultMaxWait = 500 * time.Millisecond

	// lastVersionByName is the last Fetch version that names topics rather than giving their ids.
	lastVersionByName = 12
)

// Config is what a fetcher needs.
type Config struct {
	Dial      cluster.Dial
	Isolation cluster.Isolation
	Bytes     int64
	Log       *slog.Logger
}

// Fetcher runs one request at a time on each broker that has one of its cursors.
type Fetcher struct {
	cfg           Config
	kafka         *kgo.Client
	cluster       *cluster.Cluster
	decompressor  kgo.Decompressor
	decompressing chan struct{} // a semaphore
	rack          string
	maxWait       time.Duration
	minBytes      int32
	sessions      bool
	views         sync.Pool // of *[]batch.Record

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu           sync.Mutex // guards what follows, every broker, and the shared part of every cursor
	budget       budget
	headroom     headroom
	cursors      map[*Cursor]struct{}
	brokers      map[int32]*broker
	byName       *kgo.Client   // made when a topic turns out to have no id
	decodedFreed chan struct{} // made by a cursor that waits for the decoded pool
	responses    uint64
	warning      error // to be logged once the lock is free
}

// New returns a fetcher with a client of its own, so that its long polls and its throttling
// delay nobody else.
func New(cfg Config) (*Fetcher, error) {
	kafka, err := cfg.Dial(defaults())
	if err != nil {
		return nil, err
	}
	f := &Fetcher{
		cfg: cfg, kafka: kafka, cluster: cluster.New(kafka), budget: newBudget(cfg.Bytes),
		cursors: make(map[*Cursor]struct{}), brokers: make(map[int32]*broker),
	}
	f.decompressing = make(chan struct{}, min(int64(runtime.GOMAXPROCS(0)), cfg.Bytes/bytesPerDecompression+1))
	f.decompressor, _ = kafka.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	f.rack, _ = kafka.OptValue(kgo.Rack).(string)
	f.maxWait, _ = kafka.OptValue(kgo.FetchMaxWait).(time.Duration)
	f.minBytes, _ = kafka.OptValue(kgo.FetchMinBytes).(int32)
	f.sessions = kafka.OptValue(kgo.DisableFetchSessions) != true
	f.ctx, f.cancel = context.WithCancel(context.Background())
	return f, nil
}

func defaults() []kgo.Opt {
	return []kgo.Opt{
		kgo.FetchMaxWait(defaultMaxWait), kgo.MaxDecompressBatchBytes(MaxBatchBytes), kgo.BrokerMaxReadBytes(MaxBatchBytes),
	}
}

// Cluster returns the source of the fetcher's leaders. Its owner must Watch it, and call Reroute
// after each answer.
func (f *Fetcher) Cluster() *cluster.Cluster { return f.cluster }

// Close waits for the fetcher's goroutines.
func (f *Fetcher) Close() {
	f.mu.Lock()
	f.cancel()
	f.mu.Unlock()
	f.wg.Wait()
	f.kafka.Close()
	if f.byName != nil {
		f.byName.Close()
	}
}

// Buffered returns the bytes held or reserved now.
func (f *Fetcher) Buffered() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.budget.used()
}

// Owe has the fetcher make do with that many bytes less, until the next call.
func (f *Fetcher) Owe(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.budget.owed = bytes
	f.freeRaw(0)
}

// Pressed reports whether memory is short enough that cursors which are not being read should Park.
func (f *Fetcher) Pressed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.budget.admitsFetch(f.budget.raw.limit/4) || f.decodedFreed != nil
}

// Reroute sends each cursor to the leader that the cluster now knows.
func (f *Fetcher) Reroute() {
	defer f.logWarning()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.headroom.review(&f.budget, time.Now()) // in case fetches have stopped
	for c := range f.cursors {
		f.route(c)
	}
}

// logWarning takes the lock itself. A logger is user code, and may ask for the status.
func (f *Fetcher) logWarning() {
	f.mu.Lock()
	warning := f.warning
	f.warning = nil
	f.mu.Unlock()
	if warning != nil {
		f.cfg.Log.Warn("cannot fetch; retrying", "error", warning)
	}
}

func (f *Fetcher) route(c *Cursor) {
	leader, id := f.cluster.Leader(c.partition)
	switch {
	case cluster.Differ(id, c.topicID):
		c.fail(&RecreatedError{c.partition.Topic})
	case leader.Broker < 0:
		c.stumble(fmt.Errorf("%v has no leader", c.partition))
	case c.broker != nil && c.leader == leader && (c.broker.id == leader.Broker || time.Now().Before(c.followUntil)):
	default:
		c.leader = leader
		c.moveTo(f.broker(leader.Broker))
	}
}

func (f *Fetcher) broker(id int32) *broker {
	b := f.brokers[id]
	if b == nil {
		b = &broker{f: f, id: id, wake: make(chan struct{}, 1), cursors: make(map[topic.Partition]*Cursor)}
		f.brokers[id] = b
		if f.ctx.Err() == nil {
			f.wg.Go(b.run)
		}
	}
	return b
}

// clientFor returns a client that will pick a Fetch version fit for topics with or without ids.
func (f *Fetcher) clientFor(hasIDs bool) (*kgo.Client, error) {
	if hasIDs {
		return f.kafka, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byName != nil {
		return f.byName, nil
	}
	var err error
	f.byName, err = f.cfg.Dial(defaults(), cluster.CapVersion(f.kafka, kmsg.Fetch, lastVersionByName))
	return f.byName, err
}

func (f *Fetcher) freeRaw(n int64) {
	f.budget.raw.used -= n
	for _, b := range f.brokers {
		if b.shortOfMemory {
			signal(b.wake)
		}
	}
}

func (f *Fetcher) freeDecoded(n int64) {
	f.budget.decoded.used -= n
	f.wakeDecoders()
}

func (f *Fetcher) wakeDecoders() {
	if f.decodedFreed != nil {
		close(f.decodedFreed)
		f.decodedFreed = nil
	}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
