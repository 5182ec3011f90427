// Package outbox holds what an exactly-once handler sends during one attempt, until the
// attempt's fate is known.
package outbox

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A producer and a handler that do not fit each other give these.
var (
	ErrNoTransaction = errors.New("no transaction: a Transactional producer needs the context of a running ExactlyOnce handler")

	ErrNotTransactional = errors.New("a plain producer would write outside the transaction of this ExactlyOnce handler: " +
		"set ProducerConfig.Transactional or, to write outside it on purpose, pass another context")
)

// Outbox is the context of one attempt. Being the context saves an allocation per record.
type Outbox struct {
	context.Context

	mu       sync.Mutex // a handler may send from many goroutines
	messages []*kgo.Record
	err      error
	sealed   bool
	first    [1]*kgo.Record // backs messages for the usual single send
}

type key struct{}

// New returns an empty outbox that is also a child of ctx.
func New(ctx context.Context) *Outbox {
	o := &Outbox{Context: ctx}
	o.messages = o.first[:0]
	return o
}

// From returns the outbox of the attempt that ctx descends from, or nil.
func From(ctx context.Context) *Outbox {
	o, _ := ctx.Value(key{}).(*Outbox)
	return o
}

// Value lets From find the outbox through derived contexts.
func (o *Outbox) Value(k any) any {
	if k == (key{}) {
		return o
	}
	return o.Context.Value(k)
}

// Add buffers a message. It reports false if the attempt is over.
func (o *Outbox) Add(m *kgo.Record) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.sealed {
		o.messages = append(o.messages, m)
	}
	return !o.sealed
}

// Fail records that a send failed with nobody to tell, so that the attempt's output is incomplete.
// It reports false if the attempt is over.
func (o *Outbox) Fail(err error) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.sealed && o.err == nil {
		o.err = err
	}
	return !o.sealed
}

// Failure returns the first error given to Fail. An attempt that has one must not be committed.
func (o *Outbox) Failure() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}

// Seal ends the attempt and returns what it sent, in order.
func (o *Outbox) Seal() []*kgo.Record {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sealed = true
	return o.messages
}
