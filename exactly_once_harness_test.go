package weir_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/testkafka"
)

// copyJob is an exactly-once copy from one topic to another. Input values count up from 0.
type copyJob struct {
	*testkafka.Cluster
	t              *testing.T
	in, out, group string
	partitions     int32
	produced       int

	network  *testkafka.Network // of the members that connect through client
	client   *weir.Client
	producer *weir.Producer[[]byte, []byte]
}

const copyJobKeys = 23

func newCopyJob(t *testing.T, partitions int32, records int, outputConfigs ...string) *copyJob {
	t.Helper()
	c := testkafka.New(t)
	j := &copyJob{
		Cluster: c, t: t, partitions: partitions, network: testkafka.NewNetwork(t),
		in: c.Topic(partitions), out: c.Topic(2, outputConfigs...), group: c.Group(),
	}
	j.client = c.Connect(j.network.Opt())
	var err error
	j.producer, err = weir.NewProducer(j.client, weir.ProducerConfig[[]byte, []byte]{Key: weir.Bytes(), Value: weir.Bytes(), Transactional: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = j.producer.Close(context.Background()) })
	j.feed(records)
	return j
}

// onOutput selects requests from the first output on, which spares the start's own transaction.
func (j *copyJob) onOutput(key kmsg.Key) testkafka.Selection {
	return j.network.On(key).Where(func(kmsg.Request) bool { return j.network.Count(kmsg.Produce) > 0 })
}

// feed writes more input. With one partition, a record's value is its offset.
func (j *copyJob) feed(count int) {
	j.t.Helper()
	records := make([]*kgo.Record, count)
	for i := range records {
		key := j.produced % copyJobKeys
		records[i] = &kgo.Record{Partition: int32(key) % j.partitions, Key: []byte(strconv.Itoa(key)), Value: []byte(strconv.Itoa(j.produced))}
		j.produced++
	}
	j.Produce(j.in, records...)
}

func (j *copyJob) member(cfg weir.ConsumerConfig) *testConsumer {
	j.t.Helper()
	return j.memberVia(j.client, cfg)
}

func (j *copyJob) memberVia(client *weir.Client, cfg weir.ConsumerConfig) *testConsumer {
	j.t.Helper()
	cfg.Group, cfg.Topics, cfg.Guarantee = j.group, []string{j.in}, weir.ExactlyOnce
	return newConsumer(j.t, client, cfg)
}

func (j *copyJob) send(ctx context.Context, topic string, key, value []byte) error {
	_, err := j.producer.Send(ctx, weir.Message[[]byte, []byte]{Topic: topic, Key: key, Value: value})
	return err
}

// copy is the job's Handler.
func (j *copyJob) copy(ctx context.Context, r weir.Record) error {
	return j.send(ctx, j.out, r.Key, r.Value)
}

// recordByRecord makes a BatchHandler that blames the record for which h fails.
func recordByRecord(h weir.Handler) weir.BatchHandler {
	return func(ctx context.Context, b weir.Batch) error {
		for _, r := range b.Records {
			if err := h(ctx, r); err != nil {
				return &weir.RecordError{Record: r, Err: err}
			}
		}
		return nil
	}
}

func copiedNumber(value []byte) int {
	n, _ := strconv.Atoi(string(value))
	return n
}

// settled returns what is visible in a topic once the input is committed and no transaction is open.
func (j *copyJob) settled(topic string) []*kgo.Record {
	j.t.Helper()
	j.AwaitCaughtUp(j.group, j.in)
	testkafka.Await(j.t, "the transactions in "+topic+" to end", func() error {
		ends := j.Ends(topic)
		stable, err := j.Admin.ListCommittedOffsets(j.t.Context(), topic)
		for partition, end := range ends {
			if at := stable[topic][partition].Offset; at < end {
				return fmt.Errorf("partition %d is stable up to %d of %d", partition, at, end)
			}
		}
		return err
	})
	return j.Read(topic)
}

// wantEachOnce checks that all input, but for the exceptions, is in the output exactly once.
func (j *copyJob) wantEachOnce(except ...int) []*kgo.Record {
	j.t.Helper()
	return j.wantCopies(func(n int) int {
		if slices.Contains(except, n) {
			return 0
		}
		return 1
	})
}

func (j *copyJob) wantCopies(times func(n int) int) []*kgo.Record {
	j.t.Helper()
	output, copies := j.settled(j.out), make([]int, j.produced)
	for _, r := range output {
		n, err := strconv.Atoi(string(r.Value))
		if err != nil {
			j.t.Fatalf("the output has %.40q", r.Value)
		}
		copies[n]++
	}
	for n, got := range copies {
		if want := times(n); got != want {
			j.t.Fatalf("record %d is in the output %d times, want %d (%d records in all)", n, got, want, len(output))
		}
	}
	return output
}

func wantCopiesInKeyOrder(t *testing.T, output []*kgo.Record) {
	t.Helper()
	last := map[string]int{}
	for _, r := range output {
		n := copiedNumber(r.Value)
		if n < last[string(r.Key)] {
			t.Fatalf("key %s has %d after %d", r.Key, n, last[string(r.Key)])
		}
		last[string(r.Key)] = n
	}
}
