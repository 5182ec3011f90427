package batch

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir/internal/topic"
)

var (
	orders       = topic.Partition{Topic: "orders", Partition: 7}
	decompressor = kgo.DefaultDecompressor()
	seeds        = uint64(1000)
)

// seen is a record in the terms that the walker and franz-go share.
type seen struct {
	Offset, Millis int64
	Epoch          int32
	LogAppendTime  bool
	Key, Value     []byte
	Headers        []kgo.RecordHeader
}

type outcome struct {
	records []seen
	next    int64
	err     error
}

func oracle(r response) outcome {
	fetched, next := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Offset: r.from, IsolationLevel: kgo.ReadCommitted()},
		&kmsg.FetchResponseTopicPartition{RecordBatches: r.data, AbortedTransactions: r.aborted},
		decompressor, nil)
	o := outcome{next: next, err: fetched.Err}
	for _, r := range fetched.Records {
		s := seen{r.Offset, r.Timestamp.UnixMilli(), r.LeaderEpoch, r.Attrs.TimestampType() == 1, r.Key, r.Value, r.Headers}
		if r.Timestamp.IsZero() {
			s.Millis = -1
		}
		o.records = append(o.records, s)
	}
	return o
}

func load(r response, d kgo.Decompressor) *Walker {
	w := NewWalker(orders, r.from, d)
	w.Load(r.data, NewAborted(r.aborted))
	return &w
}

// walk reads to the end or to an error, at most step records at a time.
func walk(w *Walker, step int) outcome {
	var o outcome
	records := make([]Record, 0, step)
	for o.next, _ = w.Position(); !w.Done() && o.err == nil; {
		var epoch int32
		records, o.err = w.Read(records[:0])
		o.next, epoch = w.Position()
		for _, r := range records {
			s := seen{r.Offset, r.Millis, epoch, r.LogAppendTime, r.Key, r.Value, nil}
			for name, value := range r.Headers.All() {
				s.Headers = append(s.Headers, kgo.RecordHeader{Key: string(name), Value: value})
			}
			o.records = append(o.records, s)
		}
	}
	return o
}

// same tells nil from empty, which is why it compares by reflection.
func same(a, b seen) bool { return reflect.DeepEqual(a, b) }

func mustAgree(t *testing.T, seed uint64, got, want outcome) {
	t.Helper()
	if got.err != nil || want.err != nil || got.next != want.next || !slices.EqualFunc(got.records, want.records, same) {
		t.Fatalf("seed %d:\nthe walker gives %+v\n  franz-go gives %+v", seed, got, want)
	}
}

func TestTheWalkerAgreesWithFranzGo(t *testing.T) {
	t.Parallel()
	var records, hidden uint64
	for seed := range seeds {
		r := generate(seed)
		want, original := oracle(r), bytes.Clone(r.data)
		for _, step := range []int{1, 2 + int(seed%9), 200} {
			mustAgree(t, seed, walk(load(r, decompressor), step), want)
		}
		if !bytes.Equal(r.data, original) {
			t.Fatalf("seed %d: the walk wrote to the response", seed)
		}
		r.aborted = nil // as under read_uncommitted
		all := oracle(r)
		mustAgree(t, seed, walk(load(r, decompressor), 5), all)
		records, hidden = records+uint64(len(want.records)), hidden+uint64(len(all.records)-len(want.records))
	}
	if records < 5*seeds || hidden < seeds/2 {
		t.Errorf("the generator gave only %d visible and %d aborted records", records, hidden)
	}
}

// reluctant puts off two batches in three.
type reluctant struct{ *rand.Rand }

func (r reluctant) Decompress(data []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if r.IntN(3) > 0 {
		return nil, ErrLater
	}
	return decompressor.Decompress(data, codec)
}

func TestABatchThatIsPutOffIsReadLater(t *testing.T) {
	t.Parallel()
	for seed := range seeds {
		r := generate(seed)
		mustAgree(t, seed, walk(load(r, reluctant{newRand(seed)}), 7), oracle(r))
	}
}

func TestMeasureFindsWhereTheWalkWillEnd(t *testing.T) {
	t.Parallel()
	for seed := range seeds {
		r := generate(seed)
		extent := Measure(r.data)
		r.data = r.data[:extent.Size]
		w := load(r, decompressor)
		mustAgree(t, seed, walk(w, 50), oracle(generate(seed)))
		if next, epoch := w.Position(); extent.Size > 0 && (next != extent.Next || epoch != extent.Epoch) {
			t.Fatalf("seed %d: measured %+v, but the walk ended at %d in epoch %d", seed, extent, next, epoch)
		}
	}
}

func TestALoadInMidBatchRepeatsNothing(t *testing.T) {
	t.Parallel()
	r := response{data: simpleBatch(plain, 0, 5)}
	w := load(r, decompressor)
	if _, err := w.Read(make([]Record, 0, 2)); err != nil || !w.InBatch() {
		t.Fatalf("the batch is not open: %v", err)
	}
	w.Load(r.data, nil)
	r.from = 2
	mustAgree(t, 0, walk(w, 10), oracle(r))
}

func TestABatchBelowThePositionDoesNotLendItsEpoch(t *testing.T) {
	t.Parallel()
	w := load(response{from: 10, data: simpleBatch(plain, 0, 5)}, decompressor)
	walk(w, 10)
	if next, epoch := w.Position(); next != 10 || epoch != NoEpoch {
		t.Errorf("the position is %d in epoch %d", next, epoch)
	}
}

func TestRecordsCannotOverwriteTheirNeighbours(t *testing.T) {
	t.Parallel()
	for seed := range seeds {
		records, _ := load(generate(seed), decompressor).Read(make([]Record, 0, 100))
		for _, r := range records {
			detached := r
			detached.Detach()
			if !reflect.DeepEqual(r, detached) || len(r.Value) > 0 && &r.Value[0] == &detached.Value[0] {
				t.Fatalf("seed %d: %+v was detached as %+v", seed, r, detached)
			}
			for _, r := range []Record{r, detached} {
				if cap(r.Key)+cap(r.Value)+cap(r.Headers) != r.Size() {
					t.Fatalf("seed %d: offset %d has spare capacity", seed, r.Offset)
				}
			}
		}
	}
}

func TestWalkingPlainBatchesAllocatesNothing(t *testing.T) { // counts the whole process, so not parallel
	data := slices.Concat(simpleBatch(plain, 0, 50), simpleBatch(plain, 50, 50))
	dst := make([]Record, 0, 100)
	allocations := testing.AllocsPerRun(10, func() {
		w := NewWalker(orders, 0, decompressor)
		w.Load(data, nil)
		dst, _ = w.Read(dst[:0])
	})
	if allocations > 0 || len(dst) != 100 {
		t.Errorf("%v allocations for %d records", allocations, len(dst))
	}
}

func BenchmarkRead(b *testing.B) {
	const count = 500
	data, dst := simpleBatch(plain, 0, count), make([]Record, 0, count)
	for b.Loop() {
		w := NewWalker(orders, 0, decompressor)
		w.Load(data, nil)
		if _, err := w.Read(dst); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/record")
}

// franz-go gives the producer's time here, so it is no oracle.
func TestWrappedMessagesTakeTheTimeThatTheBrokerGaveTheirWrapper(t *testing.T) {
	t.Parallel()
	c := codecs[1]
	wrapper := encodeMessage(1, int8(c.id)|logAppendTimeFlag, 0, 5000, nil, c.compress(encodeMessage(1, 0, 0, 7, nil, nil)))
	if o := walk(load(response{data: wrapper}, decompressor), 1); len(o.records) != 1 || o.records[0].Millis != 5000 || !o.records[0].LogAppendTime {
		t.Errorf("got %+v", o)
	}
}
