package weir

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir/internal/connect"
	"github.com/weir-stream/weir/internal/options"
	"github.com/weir-stream/weir/internal/topic"
)

const maxBatchSize = 10_000_000

// problems collects all that is wrong with a config, each with how to mend it.
type problems []error

func (p *problems) addIf(wrong bool, format string, args ...any) {
	if wrong {
		*p = append(*p, fmt.Errorf(format, args...))
	}
}

func (p *problems) checkTopic(field, name string) {
	p.addIf(!topic.IsName(name),
		"%s: %q is not a topic name: use 1 to 249 letters, digits, dots, underscores and hyphens", field, name)
}

func checkNotNegative[N int | int64 | time.Duration](p *problems, field string, value N) {
	p.addIf(value < 0, "%s is %v: make it positive, or 0 for the default", field, value)
}

func (p problems) err(of string) error {
	if len(p) == 0 {
		return nil
	}
	return fmt.Errorf("invalid %s: %w", of, errors.Join(p...))
}

// pattern returns TopicPattern as an expression for whole names, or nil.
func (cfg *ConsumerConfig) pattern() (*regexp.Regexp, error) {
	if _, err := regexp.Compile(cfg.TopicPattern); cfg.TopicPattern == "" || err != nil {
		return nil, err
	}
	return regexp.Compile("^(?:" + cfg.TopicPattern + ")$")
}

// checkConsumerOptions reports each option, of the client's and then extra, that is wrong for a
// consumer, and returns the rebalance timeout that they amount to. It does no I/O.
func (c *Client) checkConsumerOptions(extra []kgo.Opt) (rebalanceTimeout time.Duration, problems []error) {
	settings, problems := options.Check(options.Consumer, slices.Concat(c.options, extra))
	rebalanceTimeout, _ = settings.Value(kgo.RebalanceTimeout).(time.Duration)
	return rebalanceTimeout, problems
}

// checkGroup covers the fields that only a group consumer uses.
func (cfg *ConsumerConfig) checkGroup(p *problems, c *Client, rebalanceTimeout time.Duration) {
	p.addIf(strings.TrimSpace(cfg.Group) == "", "Group is empty: name the consumer group, or use Client.Read or Client.Replay to do without one")
	p.addIf(len(cfg.Topics) == 0 && cfg.TopicPattern == "", "Topics is empty: name a topic, or set TopicPattern")
	for _, name := range cfg.Topics {
		p.checkTopic("Topics", name)
	}
	pattern, err := cfg.pattern()
	p.addIf(err != nil, "TopicPattern: %w", err)
	consumes := func(name string) bool {
		return slices.Contains(cfg.Topics, name) || pattern != nil && pattern.MatchString(name)
	}
	if name := cfg.Retry.DeadLetterTopic; name != "" {
		p.addIf(consumes(name), "Retry.DeadLetterTopic %q is also consumed, so a bad record would loop: use a topic of its own", name)
	}
	if name := cfg.ControlTopic; name != "" {
		p.checkTopic("ControlTopic", name)
		p.addIf(consumes(name) || name == cfg.Retry.DeadLetterTopic, "ControlTopic %q has another use in this config: use a topic of its own", name)
	}

	forced := cfg.Start == Earliest || cfg.Start == Latest || cfg.Start == Timestamp
	p.addIf(!cfg.Start.valid(), "Start is %v: use one of %v", cfg.Start, Strategies())
	p.addIf(forced && cfg.Deployment == "",
		"Start %v overrides commits once for each deployment: set Deployment to a release id that all instances share", cfg.Start)
	p.addIf(cfg.startsByTime() && cfg.StartTime.IsZero(), "Start %v needs a time: set StartTime", cfg.Start)

	p.addIf(cfg.ManualCommit && (cfg.Guarantee == AtMostOnce || cfg.Guarantee == ExactlyOnce),
		"ManualCommit does not go with Guarantee %v, which must choose when to commit: drop one of them", cfg.Guarantee)
	if cfg.Guarantee == ExactlyOnce {
		p.addIf(cfg.ReadUncommitted, "ReadUncommitted would feed aborted records to Guarantee %v: drop one of them", cfg.Guarantee)
		err := c.versions.Check(connect.Transactions)
		p.addIf(err != nil, "Guarantee: %w", err)
	}
	p.addIf(cfg.DrainTimeout >= rebalanceTimeout && rebalanceTimeout > 0,
		"DrainTimeout %v is not below the rebalance timeout of %v: lower it, or raise kgo.RebalanceTimeout", cfg.DrainTimeout, rebalanceTimeout)
	checkNotNegative(p, "CommitInterval", cfg.CommitInterval)
	checkNotNegative(p, "IdleAfter", cfg.IdleAfter)
	checkNotNegative(p, "BatchSize", cfg.BatchSize)
	checkNotNegative(p, "BatchWait", cfg.BatchWait)
	p.addIf(cfg.BatchSize > maxBatchSize, "BatchSize is %d: the most is %d", cfg.BatchSize, maxBatchSize)
	cfg.checkRetryTopics(p)
}

func (cfg *ConsumerConfig) checkRetryTopics(p *problems) {
	retries := cfg.RetryTopics
	p.addIf(len(retries.Topics) > 0 && cfg.Ordering == ByKey && !retries.GiveUpKeyOrder,
		"RetryTopics let later records overtake a failed one, against Ordering %v: retry in place, or set RetryTopics.GiveUpKeyOrder", cfg.Ordering)
	taken := append([]string{cfg.Retry.DeadLetterTopic, cfg.ControlTopic}, cfg.Topics...)
	for _, t := range retries.Topics {
		p.checkTopic("RetryTopics", t.Name)
		p.addIf(t.Name != "" && slices.Contains(taken, t.Name), "RetryTopics: %q has another use in this config: give each step a topic of its own", t.Name)
		p.addIf(t.Delay <= 0, "RetryTopics: the Delay of %q is %v: make it positive", t.Name, t.Delay)
		taken = append(taken, t.Name)
	}
}

// checkDelivery covers the fields that Replay uses too.
func (cfg *ConsumerConfig) checkDelivery(p *problems) {
	p.addIf(!cfg.Guarantee.valid(), "Guarantee is %v: use one of %v", cfg.Guarantee, Guarantees())
	p.addIf(!cfg.Ordering.valid(), "Ordering is %v: use one of %v", cfg.Ordering, Orderings())
	p.addIf(cfg.Key != nil && cfg.Ordering != ByKey, "Key has no effect with Ordering %v: use %v", cfg.Ordering, ByKey)

	retry := cfg.Retry
	if retry.DeadLetterTopic != "" {
		p.checkTopic("Retry.DeadLetterTopic", retry.DeadLetterTopic)
	}
	p.addIf(retry.MaxDelay > 0 && retry.InitialDelay > retry.MaxDelay,
		"Retry.InitialDelay %v is above Retry.MaxDelay %v: lower the first or raise the second", retry.InitialDelay, retry.MaxDelay)
	if cfg.Guarantee == AtMostOnce || cfg.Guarantee == NoGuarantee {
		const format = "%s has no effect with Guarantee %v, which retries nothing: drop it, or use %v"
		p.addIf(retry.DeadLetterTopic != "", format, "Retry.DeadLetterTopic", cfg.Guarantee, AtLeastOnce)
		p.addIf(len(cfg.RetryTopics.Topics) > 0, format, "RetryTopics", cfg.Guarantee, AtLeastOnce)
	}
	checkNotNegative(p, "Retry.InitialDelay", retry.InitialDelay)
	checkNotNegative(p, "Retry.MaxDelay", retry.MaxDelay)
	checkNotNegative(p, "Retry.MaxAttempts", retry.MaxAttempts)
	checkNotNegative(p, "Concurrency", cfg.Concurrency)
	checkNotNegative(p, "MaxBufferedBytes", cfg.MaxBufferedBytes)
	checkNotNegative(p, "MaxUncommitted", cfg.MaxUncommitted)
	checkNotNegative(p, "DrainTimeout", cfg.DrainTimeout)
}

func (cfg *ConsumerConfig) startsByTime() bool {
	return cfg.Start == Timestamp || cfg.Start == UncommittedTimestamp
}

// warnOfIdleFields covers fields that do no harm when unused. A service that takes its strategy
// or its guarantee from a flag may well leave them set.
func (cfg *ConsumerConfig) warnOfIdleFields(log *slog.Logger) {
	if !cfg.startsByTime() && !cfg.StartTime.IsZero() {
		log.Warn("StartTime has no effect with this Start", "group", cfg.Group, "start", cfg.Start)
	}
	if (cfg.Guarantee == AtMostOnce || cfg.Guarantee == NoGuarantee) && cfg.Retry.MaxAttempts > 1 {
		log.Warn("Retry.MaxAttempts has no effect, since this Guarantee retries nothing", "group", cfg.Group, "guarantee", cfg.Guarantee)
	}
}
