//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir"
)

const (
	topicCount, partitionsPerTopic = 100, 50
	partitionCount                 = topicCount * partitionsPerTopic
	memberCount                    = 20

	// Each member's part of the backlog is about twice its budget.
	smallPerPartition, smallSize = 400, 1000
	largeCount, largeSize        = 60, 10_000_000

	recordCount = partitionCount*smallPerPartition + largeCount
	backlogSize = partitionCount*smallPerPartition*smallSize + largeCount*largeSize

	idleLimit = 0.02 // of a core
	mebibyte  = float64(1 << 20)
)

func scaleTopics() (topics []string) {
	for i := range topicCount {
		topics = append(topics, fmt.Sprint("scale-", i))
	}
	return topics
}

// probe is the parent's end of a gauge.
type probe struct {
	*process
	answers *os.File
	last    reading
	peak    int64 // of the live heap
}

// panel is a group of gauges.
type panel struct {
	name   string
	probes []*probe
}

func runScale(ctx context.Context, set settings) error {
	c, err := startCluster(ctx, set, 1, []string{"-Xmx1500m"})
	if err != nil {
		return err
	}
	defer c.stop()
	log.Printf("creating %d partitions", partitionCount)
	for _, topic := range scaleTopics() {
		if err := c.createTopic(ctx, topic, partitionsPerTopic, "max.message.bytes=16777216"); err != nil {
			return err
		}
		if _, err := c.ends(ctx, topic); err != nil {
			return err
		}
	}

	// A concurrent collection would count as live all that a member fetches and drops while it runs.
	if err := os.Setenv("GODEBUG", "gcstoptheworld=1"); err != nil {
		return err
	}
	many, one := &panel{name: "many"}, &panel{name: "one"}
	defer many.kill()
	defer one.kill()
	if err := many.start(ctx, c, memberCount); err != nil {
		return err
	}
	log.Printf("writing %d records, %.0f MiB", recordCount, backlogSize/mebibyte)
	if err := steps(ctx, c.writeBacklog, many.drain(c)); err != nil {
		return err
	}
	manyHeap := many.checkHeap()
	many.kill()
	if err := one.start(ctx, c, 1); err != nil {
		return errors.Join(manyHeap, err)
	}
	if err := one.drain(c)(ctx); err != nil {
		return errors.Join(manyHeap, err)
	}
	return errors.Join(manyHeap, one.checkHeap(), one.checkIdle(ctx, set.duration))
}

// writeBacklog writes small records that compress tenfold, and large ones that do not compress.
func (w *witness) writeBacklog(ctx context.Context) error {
	client, err := w.dial(kgo.ProducerBatchMaxBytes(largeSize+1<<20), kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	if err != nil {
		return err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, client.Close)()
	large := noise(largeSize)
	for i, topic := range scaleTopics() {
		var records []*kgo.Record
		if i < largeCount {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(i % partitionsPerTopic), Value: large})
		}
		for n := range int32(partitionsPerTopic * smallPerPartition) {
			records = append(records, &kgo.Record{Topic: topic, Partition: n % partitionsPerTopic, Value: bytes.Repeat(noise(smallSize/10), 10)})
		}
		if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
	}
	return nil
}

func (p *panel) start(ctx context.Context, c *cluster, members int) error {
	log.Printf("starting a group of %d", members)
	for i := range members {
		answers, stdout, err := os.Pipe()
		if err != nil {
			return err
		}
		child, err := spawn(filepath.Join(c.dir, fmt.Sprint(p.name, "-", i, ".log")), stdout, self, gaugeRole, c.brokers[0], c.dir, p.name)
		stdout.Close()
		p.probes = append(p.probes, &probe{process: child, answers: answers})
		if err != nil {
			return err
		}
	}
	return await(ctx, "an even assignment", func(context.Context) error {
		err := p.ask(orderReport)
		for _, probe := range p.probes {
			if err == nil && probe.last.Assigned != partitionCount/members {
				return fmt.Errorf("a member has %d partitions", probe.last.Assigned)
			}
		}
		return err
	})
}

func (p *panel) kill() {
	for _, probe := range p.probes {
		probe.kill()
		probe.answers.Close()
	}
	p.probes = nil
}

func (p *panel) ask(o order) error {
	for _, probe := range p.probes {
		if _, err := fmt.Fprintln(probe.orders, o); err != nil {
			return fmt.Errorf("a member has stopped: %w", err)
		}
	}
	for _, probe := range p.probes {
		err := probe.answers.SetReadDeadline(time.Now().Add(patience))
		if err = errors.Join(err, json.NewDecoder(probe.answers).Decode(&probe.last)); err != nil {
			return fmt.Errorf("a member does not answer: %w", err)
		}
		probe.peak = max(probe.peak, probe.last.Heap)
	}
	return nil
}

// drain watches the heaps while the buffers fill behind blocked handlers, and then while the
// backlog is worked off.
func (p *panel) drain(c *cluster) func(context.Context) error {
	return func(ctx context.Context) error {
		for end := time.Now().Add(15 * time.Second); time.Now().Before(end) && sleep(ctx, time.Second); {
			if err := p.ask(orderReport); err != nil {
				return err
			}
		}
		var records, size int64
		began := time.Now()
		err := await(ctx, "the backlog to be handled", func(context.Context) error {
			err := p.ask(orderRelease)
			records, size = 0, 0
			for _, probe := range p.probes {
				records, size = records+probe.last.Records, size+probe.last.Size
			}
			if err == nil && records < recordCount {
				return fmt.Errorf("%d of %d records are", records, recordCount)
			}
			return err
		})
		if err != nil {
			return err
		}
		log.Printf("%s: handled in %v", p.name, time.Since(began).Round(time.Second))
		if records != recordCount || size != backlogSize {
			return fmt.Errorf("handled %d records and %d bytes, want %d and %d", records, size, recordCount, int64(backlogSize))
		}
		var ends weir.Offsets
		if ends, err = exportListed(c.admin.ListEndOffsets(ctx, scaleTopics()...)); err != nil {
			return err
		}
		if err := c.awaitCommits(ctx, p.name, ends); err != nil {
			return err
		}
		// The second collection empties the pools.
		return errors.Join(p.ask(orderReport), p.ask(orderReport))
	}
}

// checkHeap allows a member its budget on top of what it holds when it has nothing to do.
func (p *panel) checkHeap() error {
	worst, mostAtRest := p.probes[0], int64(0)
	for _, probe := range p.probes {
		if mostAtRest = max(mostAtRest, probe.last.Heap); probe.peak-probe.last.Heap > worst.peak-worst.last.Heap {
			worst = probe
		}
	}
	result := fmt.Sprintf("%s: the live heap peaked at %.1f MiB, which is %.1f above rest; the budget is %.0f, and the most at rest %.1f", p.name,
		float64(worst.peak)/mebibyte, float64(worst.peak-worst.last.Heap)/mebibyte, float64(worst.last.Budget)/mebibyte, float64(mostAtRest)/mebibyte)
	log.Print(result)
	if worst.peak-worst.last.Heap > worst.last.Budget || mostAtRest > worst.last.Budget {
		return errors.New(result)
	}
	return nil
}

// checkIdle leaves a profile if the consumer is too busy.
func (p *panel) checkIdle(ctx context.Context, d time.Duration) error {
	before, began := p.probes[0].last.CPU, time.Now()
	sleep(ctx, d)
	if err := errors.Join(ctx.Err(), p.ask(orderReport)); err != nil {
		return err
	}
	share := (p.probes[0].last.CPU - before).Seconds() / time.Since(began).Seconds()
	result := fmt.Sprintf("idle with %d partitions: %.2f%% of a core; the limit is %.0f%%", p.probes[0].last.Assigned, 100*share, 100*idleLimit)
	log.Print(result)
	if share < idleLimit {
		return nil
	}
	err := p.ask(orderProfile)
	sleep(ctx, d)
	return errors.Join(errors.New(result), err, p.ask(orderProfile))
}
