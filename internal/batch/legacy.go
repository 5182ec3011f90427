package batch

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	smallestLegacyMessage = 26
	legacyAttributesAt    = 17
	legacyTimeAt          = 18
)

var errMalformedLegacy = errors.New("malformed compressed message set")

// openLegacy leaves a pre-0.11 message, which may wrap many, to franz-go.
func (w *Walker) openLegacy(f frame) error {
	fetched, next := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Offset: w.next},
		&kmsg.FetchResponseTopicPartition{RecordBatches: f},
		wholeMessages{w.decompressor}, nil)
	if fetched.Err != nil {
		return fetched.Err
	}
	if end, _ := f.end(); next != max(end, w.next) {
		return errMalformedLegacy
	}
	w.open = openBatch{legacy: fetched.Records, left: len(fetched.Records), end: next}
	// A broker stamps only the wrapper, and that time stands for all that is in it (KIP-32).
	if f[magicAt] == 1 && f[legacyAttributesAt]&logAppendTimeFlag != 0 {
		w.open.logAppendTime, w.open.millis = true, f.int64(legacyTimeAt)
	}
	return nil
}

// wholeMessages refuses wrapped messages that are cut short or out of order, which franz-go
// would pass over in silence.
type wholeMessages struct{ kgo.Decompressor }

func (d wholeMessages) Decompress(data []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	messages, err := decompress(d.Decompressor, data, codec)
	for rest := messages; len(rest) > 0; {
		var f frame
		if f, rest = cut(rest); len(f) < smallestLegacyMessage || f.checkOrder(0, rest) != nil {
			return nil, errMalformedLegacy
		}
	}
	return messages, err
}

func (w *Walker) readLegacy(dst []Record) []Record {
	for b := &w.open; b.left > 0 && len(dst) < cap(dst); b.left-- {
		r := b.legacy[len(b.legacy)-b.left]
		millis := int64(-1) // the oldest format has no timestamps
		if b.logAppendTime {
			millis = b.millis
		} else if !r.Timestamp.IsZero() {
			millis = r.Timestamp.UnixMilli()
		}
		dst = append(dst, Record{
			Offset: r.Offset, Millis: millis, LogAppendTime: b.logAppendTime,
			Key: slices.Clip(r.Key), Value: slices.Clip(r.Value),
		})
		w.next = r.Offset + 1
	}
	return dst
}
