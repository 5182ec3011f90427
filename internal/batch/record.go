package batch

import (
	"encoding/binary"
	"errors"
)

// Record is a view into a batch. Its slices have no spare capacity, so appending to one
// cannot overwrite its neighbour.
type Record struct {
	Offset        int64
	Millis        int64 // since the Unix epoch
	Key, Value    []byte
	Headers       Headers
	LogAppendTime bool // the broker set the timestamp
}

// Size is the number of bytes that the record refers to.
func (r *Record) Size() int { return len(r.Key) + len(r.Value) + len(r.Headers) }

// Detach moves the record's bytes to memory of its own, so that it no longer pins its batch.
func (r *Record) Detach() {
	own := make([]byte, r.Size())
	move := func(field []byte) []byte {
		if field == nil {
			return nil
		}
		n := copy(own, field)
		field, own = own[:n:n], own[n:]
		return field
	}
	r.Key, r.Value, r.Headers = move(r.Key), move(r.Value), move(r.Headers)
}

var errMalformedRecord = errors.New("malformed record")

// decode reads the record at the start of data into r, with its offset and time still relative
// to the batch, and returns the record's length, or 0 if it is malformed.
func (r *Record) decode(data []byte) int {
	length, at := varint(data, 0)
	if length < 1 || length > int64(len(data)-at) {
		return 0
	}
	data = data[:at+int(length)]
	at++ // attributes, which no Kafka release uses
	r.Millis, at = varint(data, at)
	r.Offset, at = varint(data, at)
	length, at = varint(data, at) // The two halves of field are each small enough to be inlined.
	r.Key, at = take(data, at, length)
	length, at = varint(data, at)
	r.Value, at = take(data, at, length)
	count, at := varint(data, at)
	if at > len(data) || count < 0 {
		return 0
	}
	r.Headers = nil
	if count > 0 {
		r.Headers = data[at:len(data):len(data)]
	}
	for fields := 2 * min(count, int64(len(data))); fields > 0 && at <= len(data); fields-- {
		if at < len(data) && data[at]&0x81 == 0 { // a length below 64, as most are
			at += 1 + int(data[at]>>1)
		} else {
			_, at = field(data, at)
		}
	}
	if at != len(data) {
		return 0
	}
	return at
}

// varint reads a zigzag integer and returns the index after it. On bad input that index is past
// len(data) and stays so through further reads, so callers check once, at the end.
func varint(data []byte, at int) (int64, int) {
	var u uint64
	for shift := uint(0); uint(at) < uint(len(data)) && shift < 7*binary.MaxVarintLen64; shift += 7 {
		b := data[at]
		at++
		u |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return 0, len(data) + 1
}

// field reads length-prefixed bytes; a negative length means nil. It fails as varint does.
func field(data []byte, at int) ([]byte, int) {
	length, at := varint(data, at)
	return take(data, at, length)
}

func take(data []byte, at int, length int64) ([]byte, int) {
	if length < 0 {
		return nil, at
	}
	if length > int64(len(data)-at) {
		return nil, len(data) + 1
	}
	end := at + int(length)
	return data[at:end:end], end
}
