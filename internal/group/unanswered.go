package group

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A request that went unanswered may still take effect, after later ones. These hooks notice them.

// commitWatch sees the attempts that franz-go retries without a word.
type commitWatch struct{ unanswered *atomic.Bool }

func (w commitWatch) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.OffsetCommit.Int16() && err != nil {
		w.unanswered.Store(true)
	}
}

// answerWatch counts the requests that steer a transaction, less their answers.
type answerWatch struct{ unanswered atomic.Int64 }

func steersTransaction(key kmsg.Key) bool {
	return key == kmsg.AddPartitionsToTxn || key == kmsg.AddOffsetsToTxn || key == kmsg.TxnOffsetCommit || key == kmsg.EndTxn
}

func (w *answerWatch) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if steersTransaction(kmsg.Key(key)) {
		w.unanswered.Add(1)
	}
}

func (w *answerWatch) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if steersTransaction(kmsg.Key(key)) && err == nil {
		w.unanswered.Add(-1)
	}
}
