// Package options finds the franz-go options that would undo Weir's guarantees or have no effect.
// It does no I/O.
package options

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
)

// Use is what a list of options is for.
type Use int

// The uses.
const (
	Client Use = 1 << iota
	Consumer
	Producer
)

// Check returns a problem for each option that is wrong for the use, and the settings that the
// other options amount to.
func Check(use Use, opts []kgo.Opt) (Settings, []error) {
	var base, allowed []kgo.Opt
	if use == Consumer {
		base = []kgo.Opt{kgo.ConsumerGroup(placeholder)}
	}
	var problems []error
	for _, opt := range opts {
		if err := refuse(use, opt); err != nil {
			problems = append(problems, err)
		} else {
			allowed = append(allowed, opt)
		}
	}
	settings, err := resolve(slices.Concat(base, allowed)...)
	if err != nil {
		problems = append(problems, fmt.Errorf("franz-go refuses the Kafka options: %w", err))
		settings, _ = resolve()
	}
	mechanisms, _ := settings.Value(kgo.SASL).([]sasl.Mechanism)
	for _, m := range mechanisms {
		if _, closes := m.(sasl.ClosingMechanism); closes && use == Client {
			problems = append(problems, fmt.Errorf("the SASL mechanism %s has a Close method, which the first producer or consumer "+
				"to stop would call for all: give one without, and close it yourself", m.Name()))
		}
	}
	return settings, problems
}

// Refuse returns a problem for each option that is wrong for the use, judging each on its own.
func Refuse(use Use, opts []kgo.Opt) (problems []error) {
	for _, opt := range opts {
		if err := refuse(use, opt); err != nil {
			problems = append(problems, err)
		}
	}
	return problems
}

const placeholder = "weir-options-check"

// unlikely moves settings off franz-go's defaults, so that an option which asks for a default shows.
func unlikely() []kgo.Opt {
	const odd = 12347
	return []kgo.Opt{
		kgo.SeedBrokers(placeholder),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumeStartOffset(kgo.NewOffset().At(odd)),
		kgo.ConsumeResetOffset(kgo.NewOffset().At(odd)),
		kgo.FetchMaxBytes(odd),
		kgo.FetchMaxPartitionBytes(odd - 1),
		kgo.AutoCommitInterval(odd * time.Millisecond),
		kgo.RecordPartitioner(nil),
	}
}

// companions are what some options are invalid without.
func companions() [][]kgo.Opt {
	return [][]kgo.Opt{
		nil,
		{kgo.ConsumerGroup(placeholder), kgo.ConsumeRegex(), kgo.DisableIdempotentWrite(), kgo.DefaultProduceTopic(placeholder)},
		{kgo.ShareGroup(placeholder)},
	}
}

// refuse learns what opt is from the setting that it changes, and holds that against the rules.
func refuse(use Use, opt kgo.Opt) error {
	if opt == nil {
		return errors.New("a Kafka option is nil: leave it out")
	}
	for _, companion := range companions() {
		base := append(unlikely(), companion...)
		after, err := resolve(append(base, opt)...)
		if err != nil {
			continue
		}
		before, err := resolve(base...)
		if err != nil {
			return err
		}
		for _, r := range rules {
			for _, name := range r.options {
				if r.refusedFor&use != 0 && !reflect.DeepEqual(before.Value(name), after.Value(name)) {
					return fmt.Errorf("kgo.%s cannot be used here: %s", name, r.mend)
				}
			}
		}
		if use == Producer && isForConsumers(opt) && before.Value(kgo.Rack) == after.Value(kgo.Rack) {
			return errors.New("a fetch or group option has no effect on a producer: give it to a consumer, in ConsumerConfig.Kafka")
		}
		break
	}
	return nil
}

func isForConsumers(opt kgo.Opt) bool {
	switch opt.(type) {
	case kgo.ConsumerOpt, kgo.GroupOpt:
		return true
	default:
		return false
	}
}
