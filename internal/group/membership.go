// Package group speaks to a consumer group's coordinator: membership, stored offsets and
// transactions. It knows nothing of fetched records.
package group

import (
	"context"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/topic"
)

// Subscription is the topics that a member asks for.
type Subscription struct {
	Topics  []string
	Pattern *regexp.Regexp // may be nil
}

// Includes reports whether the member asks for the topic.
func (s Subscription) Includes(name string, t cluster.Topic) bool {
	return slices.Contains(s.Topics, name) || s.Pattern != nil && !t.Internal && s.Pattern.MatchString(name)
}

func (s Subscription) options() []kgo.Opt {
	if s.Pattern == nil {
		return []kgo.Opt{kgo.ConsumeTopics(s.Topics...)}
	}
	patterns := []string{s.Pattern.String()}
	for _, name := range s.Topics {
		patterns = append(patterns, "^"+regexp.QuoteMeta(name)+"$")
	}
	return []kgo.Opt{kgo.ConsumeTopics(patterns...), kgo.ConsumeRegex()}
}

// Events are what happens to a member. The first three come one at a time, and hold up the
// rebalance until they return.
type Events struct {
	Assigned func([]topic.Partition) // the new ones; also called with none, after every rebalance
	Revoked  func([]topic.Partition)
	Lost     func([]topic.Partition)
	Failed   func(error) // franz-go goes on retrying, whatever the error
}

// Generation identifies a member to the coordinator, which refuses commits from a stale one.
type Generation struct {
	ID         int32
	MemberID   string
	InstanceID *string
}

// NoGeneration commits from outside a group, which works only while the group has no members.
var NoGeneration = Generation{ID: -1}

// Membership has franz-go run the group protocol, and fetch nothing.
type Membership struct {
	Offsets

	instanceID *string
	abandon    context.CancelFunc
	polled     chan struct{}
	unanswered atomic.Bool
}

// Join starts joining in the background. Events may come before it returns.
func Join(dial cluster.Dial, group string, s Subscription, on Events) (*Membership, error) {
	m := &Membership{polled: make(chan struct{})}
	ctx, abandon := context.WithCancel(context.Background())
	kafka, err := dial(nil, append(s.options(),
		kgo.WithContext(ctx),
		kgo.ConsumerGroup(group),
		kgo.DisableAutoCommit(),
		kgo.WithHooks(commitWatch{&m.unanswered}),
		kgo.OnPartitionsAssigned(callback(on.Assigned)),
		kgo.OnPartitionsRevoked(callback(on.Revoked)),
		kgo.OnPartitionsLost(callback(on.Lost)),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return nil, nil
		}),
	)...)
	if err != nil {
		abandon()
		return nil, err
	}
	m.Offsets, m.abandon = Offsets{Kafka: kafka, Group: group}, abandon
	if id, _ := kafka.OptValue(kgo.InstanceID).(string); id != "" {
		m.instanceID = &id
	}
	go m.pollErrors(ctx, on.Failed)
	return m, nil
}

func callback(event func([]topic.Partition)) func(context.Context, *kgo.Client, map[string][]int32) {
	return func(_ context.Context, _ *kgo.Client, grouped map[string][]int32) {
		var partitions []topic.Partition
		for name, numbers := range grouped {
			for _, number := range numbers {
				partitions = append(partitions, topic.Partition{Topic: name, Partition: number})
			}
		}
		slices.SortFunc(partitions, topic.Compare)
		event(partitions)
	}
}

// pollErrors is the only way to learn of group errors, which otherwise queue without bound.
func (m *Membership) pollErrors(ctx context.Context, failed func(error)) {
	defer close(m.polled)
	for {
		fetches := m.Kafka.PollFetches(ctx)
		if ctx.Err() != nil || fetches.IsClientClosed() {
			return
		}
		fetches.EachError(func(_ string, _ int32, err error) { failed(err) })
	}
}

// Generation returns the member's identity now.
func (m *Membership) Generation() Generation {
	memberID, id := m.Kafka.GroupMetadata()
	return Generation{ID: id, MemberID: memberID, InstanceID: m.instanceID}
}

// TopicsChanged has franz-go look now; by itself it notices new topics and partitions after minutes.
func (m *Membership) TopicsChanged() { m.Kafka.ForceMetadataRefresh() }

// TakeUnanswered reports whether a commit has gone unanswered since the last call. It may still
// land, on top of later ones.
func (m *Membership) TakeUnanswered() bool { return m.unanswered.Swap(false) }

// Leave tells the coordinator, if it can before ctx ends, and closes the client. A static member
// keeps its place until its session times out.
func (m *Membership) Leave(ctx context.Context) error {
	err := m.Kafka.LeaveGroupContext(ctx)
	m.abandon()
	m.Kafka.Close()
	<-m.polled
	return err
}

// SessionError is an error that has put the member out of the group until it joins again.
type SessionError = kgo.ErrGroupSession
