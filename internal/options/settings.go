package options

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Settings is what a list of options amounts to.
type Settings struct {
	unstarted *kgo.Client // good for OptValue alone
}

// resolve applies the options without starting a client.
//
// A kgo.Opt is opaque, and only a client tells what it set. A running one would dial, join
// groups and call the user's hooks, so the first hook takes the client and unwinds NewClient,
// which by then has started nothing.
func resolve(opts ...kgo.Opt) (s Settings, err error) {
	defer func() {
		if v := recover(); v != nil && v != (stop{&s}) {
			panic(v)
		}
	}()
	// A context that can be cancelled would keep a reference to the client's.
	detached := kgo.WithContext(context.Background())
	_, err = kgo.NewClient(slices.Concat([]kgo.Opt{kgo.WithHooks(stop{&s})}, opts, []kgo.Opt{detached})...)
	return s, err
}

// Value returns the setting of one option, named by its function: Value(kgo.RebalanceTimeout).
func (s Settings) Value(option any) any { return s.unstarted.OptValue(option) }

// Partitioner returns the partitioner that opt sets, or nil if it is some other option.
func Partitioner(opt kgo.Opt) kgo.Partitioner {
	s, err := resolve(kgo.RecordPartitioner(nil), opt)
	if err != nil {
		return nil
	}
	partitioner, _ := s.Value(kgo.RecordPartitioner).(kgo.Partitioner)
	return partitioner
}

type stop struct{ into *Settings }

func (s stop) OnNewClient(cl *kgo.Client) {
	s.into.unstarted = cl
	panic(s)
}
