package weir_test

import (
	"context"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/testkafka"
)

// Calls this quick run in partition order, which must end when one of them blocks.
func TestACallThatBlocksAmongVeryQuickOnesDelaysNoOther(t *testing.T) {
	t.Parallel()
	const records, blockEvery = 20_000, 2_500
	cluster := testkafka.New(t)
	topic := cluster.Topic(1)
	cluster.Fill(topic, records)

	ctx, cancel := context.WithTimeout(t.Context(), testkafka.Patience)
	defer cancel()
	var others atomic.Int64
	othersDone := make(chan struct{})
	err := cluster.Connect().Replay(ctx, weir.Range{Topic: topic}, weir.ConsumerConfig{Ordering: weir.Unordered}, func(_ context.Context, r weir.Record) error {
		if r.Offset%blockEvery == blockEvery/2 {
			select {
			case <-othersDone:
			case <-ctx.Done():
			}
		} else if others.Add(1) == records-records/blockEvery {
			close(othersDone)
		}
		return nil
	})
	if err != nil {
		t.Errorf("%v, after %d other records", err, others.Load())
	}
}

// quickLog is what a handler can afford to note and still count as very quick.
type quickLog struct {
	running  [64]atomic.Bool  // by key
	finished [64]atomic.Int64 // by key: the offset after its last success
	wins     [30_000]atomic.Int32
}

// handle fails or dawdles now and then. It reports any break of key order.
func (l *quickLog) handle(t *testing.T, records []weir.Record) error {
	var mine uint64
	for i := range records {
		key := records[i].Key[0]
		if mine&(1<<key) == 0 && l.running[key].Swap(true) {
			t.Errorf("key %d runs twice at once, at offset %d", key, records[i].Offset)
		}
		mine |= 1 << key
	}
	defer func() {
		for ; mine != 0; mine &= mine - 1 {
			l.running[bits.TrailingZeros64(mine)].Store(false)
		}
	}()
	for i := range records {
		switch r := &records[i]; {
		case r.Offset%1201 == 1000 && r.Attempt == 1:
			return errKeyDown
		case r.Offset%3001 == 1500:
			time.Sleep(25 * time.Millisecond)
		}
	}
	for i := range records {
		r := &records[i]
		if l.wins[r.Offset].Add(1); l.finished[r.Key[0]].Swap(r.Offset+1) > r.Offset {
			t.Errorf("offset %d ran after a later one of its key", r.Offset)
		}
	}
	return nil
}

func TestKeysKeepTheirOrderWhenVeryQuickCallsTurnSlowOrFail(t *testing.T) {
	t.Parallel()
	withKeySeeds(t, func(t *testing.T, seed uint64) {
		log := new(quickLog)
		records, random := testkafka.Numbered(0, len(log.wins)), rand.New(rand.NewPCG(seed, 0))
		for _, r := range records {
			r.Key = []byte{byte(random.IntN(len(log.running)))}
		}
		topic := newKeyedTopic(t, 1, records)
		cfg := weir.ConsumerConfig{Ordering: weir.ByKey, BatchSize: 50, Retry: weir.RetryPolicy{InitialDelay: time.Millisecond}}
		c := topic.consumer(cfg)
		if seed%2 == 0 {
			c.start(func(_ context.Context, r weir.Record) error { return log.handle(t, []weir.Record{r}) })
		} else {
			c.startBatch(func(_ context.Context, b weir.Batch) error { return log.handle(t, b.Records) })
		}
		topic.AwaitCaughtUp(topic.group, topic.name)
		c.awaitStatus("the queue's bytes to be given back", func(s weir.Status) bool { return s.BufferedBytes <= 2<<20 }) // an idle poll's
		c.mustStop()
		for offset := range log.wins {
			if wins := log.wins[offset].Load(); wins != 1 {
				t.Fatalf("offset %d succeeded %d times", offset, wins)
			}
		}
	})
}

func TestSeeksAmongVeryQuickCallsGiveTheirMemoryBack(t *testing.T) {
	t.Parallel()
	const records = 20_000
	topic := newKeyedTopic(t, 1, testkafka.Numbered(0, records))
	c := topic.consumer(weir.ConsumerConfig{Ordering: weir.Unordered})
	midway := make(chan struct{}, 1)
	c.start(func(_ context.Context, r weir.Record) error {
		if r.Offset == 3000 {
			midway <- struct{}{}
		}
		// Most of the time goes to calls, so that most seeks land among them.
		for began := time.Now(); time.Since(began) < 400*time.Nanosecond; {
		}
		return nil
	})
	for range 100 {
		<-midway
		if err := c.Seek(t.Context(), weir.Beginning(), topic.partition(0)); err != nil {
			t.Fatal(err)
		}
	}
	c.mustStop()
	if held := c.Status().BufferedBytes; held != 0 {
		t.Errorf("%d bytes are still counted", held)
	}
}
