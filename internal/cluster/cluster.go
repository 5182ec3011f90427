// Package cluster asks brokers about topics, leaders and offsets.
package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir/internal/retry"
	"github.com/weir-stream/weir/internal/topic"
)

const (
	watchInterval   = 2 * time.Second
	metadataTimeout = 5 * time.Second
)

// Leader is the broker that leads a partition, or -1, and its epoch.
type Leader struct {
	Broker, Epoch int32
}

// Topic is what the brokers say of a topic. It is never changed once returned.
type Topic struct {
	ID       topic.ID
	Leaders  []Leader // by partition
	Internal bool
	Err      error
}

// Topics holds topics by name.
type Topics map[string]Topic

// Err returns the gravest of the topics' errors.
func (ts Topics) Err() (err error) {
	for _, name := range slices.Sorted(maps.Keys(ts)) {
		err = Graver(err, ts[name].Err)
	}
	return err
}

// Partitions returns all partitions of all the topics, in order.
func (ts Topics) Partitions() (partitions []topic.Partition) {
	for _, name := range slices.Sorted(maps.Keys(ts)) {
		for p := range ts[name].Leaders {
			partitions = append(partitions, topic.Partition{Topic: name, Partition: int32(p)})
		}
	}
	return partitions
}

// Cluster remembers the leaders that it has seen. It is safe for concurrent use.
type Cluster struct {
	kafka *kgo.Client
	stale chan struct{}

	mu        sync.Mutex
	topics    Topics
	roundTrip time.Duration
}

// New returns a cluster that asks through the client.
func New(kafka *kgo.Client) *Cluster {
	return &Cluster{kafka: kafka, stale: make(chan struct{}, 1), topics: make(Topics)}
}

// Describe asks for the named topics or, given nil, for all.
func (c *Cluster) Describe(ctx context.Context, names []string) (Topics, error) {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	began := time.Now()
	resp, err := req.RequestWith(ctx, c.kafka)
	if err != nil {
		return nil, fmt.Errorf("no broker answered a metadata request: %w", err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if took := time.Since(began); c.roundTrip == 0 || took < c.roundTrip {
		c.roundTrip = took
	}
	topics := make(Topics, len(resp.Topics))
	for _, described := range resp.Topics {
		if described.Topic != nil {
			name := *described.Topic
			topics[name] = newTopic(name, described, c.topics[name])
		}
	}
	if names == nil {
		clear(c.topics)
	}
	maps.Copy(c.topics, topics)
	return topics, nil
}

func newTopic(name string, described kmsg.MetadataResponseTopic, known Topic) Topic {
	t := Topic{ID: described.TopicID, Internal: described.IsInternal}
	if described.ErrorCode == kerr.UnknownTopicOrPartition.Code {
		t.Err = &MissingTopicError{name}
		return t
	}
	if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
		t.Err = fmt.Errorf("topic %q: %w", name, err)
		return t
	}
	t.Leaders = slices.Repeat([]Leader{{-1, -1}}, len(described.Partitions))
	for _, p := range described.Partitions {
		if p.Partition >= 0 && int(p.Partition) < len(t.Leaders) {
			t.Leaders[p.Partition] = Leader{p.Leader, p.LeaderEpoch}
		}
	}
	// The broker that answered may be behind the one that answered before.
	if t.ID == known.ID && t.ID != (topic.ID{}) {
		for p, leader := range known.Leaders {
			if p == len(t.Leaders) {
				t.Leaders = append(t.Leaders, leader)
			} else if t.Leaders[p].Epoch >= 0 && t.Leaders[p].Epoch < leader.Epoch {
				t.Leaders[p] = leader
			}
		}
	}
	return t
}

// RoundTrip returns the least time that Describe has taken, which bounds the distance to the cluster.
func (c *Cluster) RoundTrip() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.roundTrip
}

// Existing is Describe for topics that must exist.
func (c *Cluster) Existing(ctx context.Context, names []string) (Topics, error) {
	topics, err := c.Describe(ctx, names)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if _, described := topics[name]; !described { // as happens to the empty name
			return nil, &MissingTopicError{name}
		}
	}
	return topics, topics.Err()
}

// Leader returns the last known leader of a partition and the id of its topic.
func (c *Cluster) Leader(tp topic.Partition) (Leader, topic.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.topics[tp.Topic]
	if tp.Partition < 0 || int(tp.Partition) >= len(t.Leaders) {
		return Leader{-1, -1}, t.ID
	}
	return t.Leaders[tp.Partition], t.ID
}

// Exists reports whether, when last described, the name was still that of the topic with this id.
func (c *Cluster) Exists(name string, id topic.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.topics[name]
	return len(t.Leaders) > 0 && !Differ(t.ID, id)
}

// Differ reports whether two ids are those of different topics. While a cluster is being upgraded,
// some brokers give a topic's id and some do not.
func Differ(a, b topic.ID) bool { return a != b && a != topic.ID{} && b != topic.ID{} }

// Hint takes a broker's word on a partition's leader, and reports whether it was news.
func (c *Cluster) Hint(tp topic.Partition, leader Leader) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.topics[tp.Topic]
	if leader.Broker < 0 || int(tp.Partition) >= len(t.Leaders) || leader.Epoch <= t.Leaders[tp.Partition].Epoch {
		return false
	}
	t.Leaders = slices.Clone(t.Leaders)
	t.Leaders[tp.Partition] = leader
	c.topics[tp.Topic] = t
	return true
}

// Stale has Watch ask again soon.
func (c *Cluster) Stale() {
	select {
	case c.stale <- struct{}{}:
	default:
	}
}

// Watch describes the topics every few seconds, and sooner after Stale, until ctx ends.
func (c *Cluster) Watch(ctx context.Context, names []string, seen func(Topics, error)) {
	for hurried := 0; ; {
		topics, err := c.Describe(ctx, names)
		if ctx.Err() != nil {
			return
		}
		seen(topics, err)
		select {
		case <-time.After(watchPause(names, topics)):
			hurried = 0
		case <-c.stale:
			hurried++
			Sleep(ctx, retry.Network.Delay(hurried))
		case <-ctx.Done():
		}
	}
}

// watchPause spaces out listings of a whole cluster by its size, since every member asks for them.
func watchPause(names []string, last Topics) time.Duration {
	var pause time.Duration
	if names == nil {
		for _, t := range last {
			pause += time.Duration(len(t.Leaders)) * time.Millisecond
		}
	}
	return min(max(pause, watchInterval), time.Minute)
}

// Sleep waits for d, and reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
