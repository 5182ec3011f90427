package weir

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir-stream/weir/internal/consume"
	"github.com/weir-stream/weir/internal/outbox"
	"github.com/weir-stream/weir/internal/retry"
)

var (
	// ErrNotAssigned means that this consumer does not own the partition, or is giving it up.
	ErrNotAssigned = consume.ErrNotAssigned

	// ErrClosed means that the client, consumer or producer has been closed.
	ErrClosed = consume.ErrClosed

	// ErrNoTransaction means that a Transactional producer was not given the context of a
	// running ExactlyOnce handler.
	ErrNoTransaction = outbox.ErrNoTransaction
)

// Permanent marks a handler's error as one that no retry can mend: the record goes straight to
// the dead-letter topic or, with none, stops the consumer. Permanent(nil) is nil.
func Permanent(err error) error { return retry.Permanent(err) }

// RetryAfter marks a handler's error as no fault of the record, such as an outage or a rate
// limit: the record comes again after d, and spends no attempt. RetryAfter(nil, d) is nil.
func RetryAfter(err error, d time.Duration) error { return retry.After(err, d) }

// IsPermanent reports whether err, or an error that it wraps, came from [Permanent].
// If it was marked more than once, the outermost mark counts.
func IsPermanent(err error) bool { return retry.IsPermanent(err) }

// RecordError names the record at fault. A [BatchHandler] returns one to blame a single record,
// and [Consumer.Run] returns one when a record stops the consumer.
type RecordError struct {
	Record Record
	Err    error
}

// Error gives the record's place and the cause, and none of its contents.
func (e *RecordError) Error() string {
	return fmt.Sprintf("record %s/%d at offset %d: %v", e.Record.Topic, e.Record.Partition, e.Record.Offset, e.Err)
}

// Unwrap returns Err.
func (e *RecordError) Unwrap() error { return e.Err }

// exportError gives the engine's errors their public types.
func exportError(err error) error {
	at, ok := errors.AsType[*consume.RecordError](err)
	if !ok {
		return err
	}
	exported := &RecordError{Record: exportRecord(&at.Partition, &at.Record, at.Attempt), Err: at.Err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok { // with that of the last commit
		return errors.Join(append([]error{exported}, joined.Unwrap()[1:]...)...)
	}
	return exported
}
