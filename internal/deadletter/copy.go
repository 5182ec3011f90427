package deadletter

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir/internal/retry"
)

// ErrTooLarge means that a copy does not fit its topic even with the fewest headers.
var ErrTooLarge = errors.New("the copy is too large: raise the topic's max.message.bytes")

// How much a copy leaves out. What a redrive or a retry needs is never left out.
const (
	shedNothing = iota
	shedStack   // and all but the start of the error's text
	shedDetails // the error, and the origin's time
)

// Caps on the error's headers, in bytes.
const (
	maxType      = 256
	maxText      = 2 << 10
	maxShortText = 128
	maxStack     = 8 << 10
)

// copyTo returns the copy of f for a topic, with f's own partition number.
//
// Its timestamp is now: with the original's, retention could delete an old record's dead letter
// as soon as it was written, and a search by time would not find the failures of that time.
func (r Routes) copyTo(to string, f Failure, shed int, now time.Time) *kgo.Record {
	letter := history(f)
	if r.Group != "" {
		letter.Group = r.Group
	}
	h, prefix := userHeaders(f.Record.Headers), deadPrefix
	if stage := r.stage(to); stage >= 0 {
		prefix = retryPrefix
		// Rounded up, so that the record never comes early.
		h.int64(dueHeader, now.Add(r.RetryTopics[stage].Delay).Add(time.Millisecond-1).UnixMilli())
		if shed < shedDetails && !letter.Timestamp.IsZero() {
			h.int64(firstSeenHeader, letter.Timestamp.UnixMilli())
		}
	}
	h.int32(attemptsHeader, int32(min(f.Attempts, math.MaxInt32-1)+1))
	h.origin(prefix, letter, shed)
	if letter.Group != "" {
		h.text(groupHeader, letter.Group)
	}
	if shed < shedDetails {
		h.failure(prefix, f.Err, shed)
	}
	h.text(sentToHeader, to)
	return &kgo.Record{
		Topic: to, Partition: f.Partition.Partition, Timestamp: now,
		Key: f.Record.Key, Value: f.Record.Value, Headers: h,
	}
}

// history returns what f's headers say of earlier failures, or else f as its own origin.
//
// Handlers often pass a record's headers on to their output. Such an output is a new record, and
// to inherit the origin would have it redriven to the wrong topic. It gives itself away by being
// neither where the headers were sent nor at their origin.
func history(f Failure) Letter {
	h, here := f.Record.Headers, f.Partition.Topic
	letter, err := Parse(h)
	if sentTo, stamped := h.Last(sentToHeader); err == nil && (!stamped || string(sentTo) == here || letter.Topic == here) {
		return letter
	}
	letter = Letter{Origin: Origin{Partition: f.Partition, Offset: f.Record.Offset, LogAppendTime: f.Record.LogAppendTime}}
	if f.Record.Millis >= 0 {
		letter.Timestamp = time.UnixMilli(f.Record.Millis)
	}
	if errors.Is(err, errNoOrigin) { // as after a redrive that had room for nothing but its count
		letter.Redrives, _ = parseRedrives(h)
	}
	return letter
}

func (l *headerList) origin(prefix string, letter Letter, shed int) {
	l.text(prefix+originTopic, letter.Topic)
	l.int32(prefix+originPartition, letter.Partition.Partition)
	l.int64(prefix+originOffset, letter.Offset)
	if shed < shedDetails && !letter.Timestamp.IsZero() {
		kind := createTime
		if letter.LogAppendTime {
			kind = logAppendTime
		}
		l.int64(prefix+originTimestamp, letter.Timestamp.UnixMilli())
		l.text(prefix+originTimestampType, kind)
	}
	if letter.Redrives > 0 {
		l.text(redrivesHeader, strconv.Itoa(letter.Redrives))
	}
}

func (l *headerList) failure(prefix string, err error, shed int) {
	err = retry.Unmarked(err)
	kind, limit := fmt.Sprintf("%T", err), maxText
	panicked, isPanic := err.(*retry.PanicError) //nolint:errorlint // A panic reaches here unwrapped.
	if isPanic {
		kind = "panic"
	}
	if shed >= shedStack {
		limit = maxShortText
	}
	l.text(prefix+errorType, capped(kind, maxType))
	l.text(prefix+errorText, capped(fmt.Sprint(err), limit)) // Sprint survives an Error method that panics.
	if isPanic && shed < shedStack {
		l.text(prefix+errorStack, capped(string(panicked.Stack), maxStack))
	}
}
