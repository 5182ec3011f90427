package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	namePrefix = "weir-bench-" // of every topic and group that the benchmark makes
	ownPort    = 23092         // not the script's default, so that a developer's cluster survives
)

// startKafka starts one broker, and notes its addresses in the options.
func (o *options) startKafka(ctx context.Context) (err error) {
	log.Print("starting Kafka")
	// The script's secure listener loses its SASL, so that peers need only TLS.
	const protocols = "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SSL"
	if o.brokers, err = kafkaScript(ctx, "start", "1", protocols); err != nil {
		return err
	}
	properties, err := kafkaScript(ctx, "config")
	o.tlsBrokers, o.caFile = fmt.Sprint("127.0.0.1:", ownPort+4), filepath.Join(filepath.Dir(properties), "ca.pem")
	return err
}

func stopKafka() error {
	_, err := kafkaScript(context.Background(), "stop")
	return err
}

func kafkaScript(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "../scripts/kafka", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "KAFKA_SECURE=1", fmt.Sprint("KAFKA_PORT=", ownPort)), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w", cmd, err)
	}
	return strings.TrimSpace(string(out)), nil
}

// trusting returns a config that trusts the certificates in a PEM file, or nil if none is named.
func trusting(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// cluster does the chores around the measured part of a run.
type cluster struct {
	*kadm.Client
	brokers []string
}

func dialCluster(ctx context.Context, brokers []string, opts ...kgo.Opt) (*cluster, error) {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(10*time.Millisecond))...)
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, fmt.Errorf("reaching Kafka: %w", err)
	}
	return &cluster{kadm.NewClient(client), brokers}, nil
}

// createTopic returns when every partition has a leader that answers.
func (c *cluster) createTopic(ctx context.Context, topic string, partitions int) error {
	keepForEver := map[string]*string{"retention.ms": new("-1")}
	if _, err := c.CreateTopic(ctx, int32(partitions), -1, keepForEver, topic); err != nil {
		return fmt.Errorf("creating %s: %w", topic, err)
	}
	return until(ctx, func() bool {
		ends, err := c.ends(ctx, topic)
		return err == nil && len(ends) == partitions
	})
}

// ends returns the end offsets, indexed by partition.
func (c *cluster) ends(ctx context.Context, topic string) ([]int64, error) {
	listed, err := c.ListEndOffsets(ctx, topic)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("listing the offsets of %s: %w", topic, err)
	}
	ends := make([]int64, len(listed[topic]))
	for partition := range ends {
		ends[partition] = listed[topic][int32(partition)].Offset
	}
	return ends, nil
}

// size returns the sum of a topic's end offsets, or 0 while it cannot be had.
func (c *cluster) size(ctx context.Context, topic string) (sum int) {
	ends, _ := c.ends(ctx, topic)
	for _, end := range ends {
		sum += int(end)
	}
	return sum
}

// committed returns the sum of a group's commits, or 0 while it cannot be had.
func (c *cluster) committed(ctx context.Context, group string) (sum int) {
	commits, _ := c.FetchOffsets(ctx, group)
	commits.Each(func(o kadm.OffsetResponse) { sum += int(o.At) })
	return sum
}

func (c *cluster) deleteTopics(ctx context.Context, prefix string) error {
	topics, err := c.ListTopics(ctx)
	if err != nil {
		return err
	}
	deleted, err := c.DeleteTopics(ctx, slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) })...)
	if err != nil {
		return err
	}
	return deleted.Error()
}

func (c *cluster) deleteGroups(ctx context.Context, prefix string) error {
	groups, err := c.ListGroups(ctx)
	if err != nil {
		return err
	}
	// A group that still has a member, of a run that failed, is left to expire.
	_, err = c.DeleteGroups(ctx, slices.DeleteFunc(groups.Groups(), func(name string) bool { return !strings.HasPrefix(name, prefix) })...)
	return err
}

// readBack gives the handler every committed record of a topic that a contender wrote.
func (c *cluster) readBack(ctx context.Context, topic string, h handler) error {
	ends, err := c.ends(ctx, topic)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(c.brokers...), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	for slices.Max(ends) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %s back: %w", topic, err)
		}
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				h(r.Partition, r.Key, r.Value)
			}
			if r.Offset+1 >= ends[r.Partition] {
				ends[r.Partition] = 0
			}
		}
	}
	return nil
}
