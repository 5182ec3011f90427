package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// order tells a contender's process what to do.
type order struct {
	Workload, Contender string
	Brokers             []string
	CAFile              string // PEM; when it is set, Brokers speak TLS
	Data                dataset
	Topic               string // holds Data
	Count               int    // of the records that a correct run counts
	Scratch             string // names this run's group and output topic, which are deleted afterwards
	Profile             string // the file for a CPU profile, if any
}

// sample is the process's answer.
type sample struct {
	Count    int
	Checksum uint32
	Figures  figures
}

type figures map[metric]float64

// trial is one run of one contender, as its own process sees it.
type trial struct {
	order
	tls     *tls.Config // nil without a CAFile
	kafka   *cluster
	tally   *tally
	meter   meter
	figures figures // those that the meter does not give
}

func serveTrial(ctx context.Context, in io.Reader, out io.Writer) (err error) {
	t := &trial{figures: figures{}}
	if err := json.NewDecoder(in).Decode(&t.order); err != nil {
		return fmt.Errorf("reading the order: %w", err)
	}
	run := t.find()
	if run == nil {
		return fmt.Errorf("no contender %q in workload %q", t.Contender, t.Workload)
	}
	if t.tls, err = trusting(t.CAFile); err != nil {
		return err
	}
	if t.kafka, err = dialCluster(ctx, t.Brokers, kgo.DialTLSConfig(t.tls)); err != nil {
		return err
	}
	defer t.kafka.Close()
	t.tally, t.meter.profile = newTally(t.Data.Partitions), t.Profile
	if err := run(ctx, t); err != nil {
		return fmt.Errorf("after %d of %d records: %w", t.tally.total().count(), t.Count, err)
	}
	if err := t.meter.report(t.figures, t.Count); err != nil {
		return err
	}
	got := t.tally.total()
	return json.NewEncoder(out).Encode(sample{got.count(), got.checksum(), t.figures})
}

func (o *order) find() run {
	for _, w := range suite() {
		for _, c := range w.contenders {
			if w.name == o.Workload && c.name == o.Contender {
				return c.run
			}
		}
	}
	return nil
}

// startOnFetch starts the meter with a client's first fetch request. That leaves out joining the
// group, and leaves in what a client fetches before it tells its user of an assignment.
func (t *trial) startOnFetch() kgo.Opt { return kgo.WithHooks(fetchHook(t.meter.start)) }

type fetchHook func()

func (f fetchHook) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if kmsg.Key(key) == kmsg.Fetch {
		f()
	}
}

// during runs a consumer for as long as a script does.
func (t *trial) during(ctx context.Context, c consumer, h handler, script func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	consuming, stop := context.WithCancel(ctx)
	group.Go(func() error { return c(consuming, t, h) })
	group.Go(func() error {
		defer stop()
		return script(ctx)
	})
	return group.Wait()
}

// createScratch creates the topic for a run's output.
func (t *trial) createScratch(ctx context.Context) error {
	return t.kafka.createTopic(ctx, t.Scratch, t.Data.Partitions)
}

// finish ends the measured part when every record has been counted.
func (t *trial) finish(ctx context.Context) error {
	defer t.meter.stop()
	return t.tally.await(ctx, t.Count)
}
