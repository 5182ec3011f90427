package weir

import (
	"iter"

	"github.com/weir-stream/weir/internal/batch"
)

// Headers are a record's headers, in order; names may repeat. They are immutable, and decoded
// only when read. The zero value is empty.
type Headers struct {
	wire batch.Headers
}

// CollectHeaders returns the headers that seq yields, in order. It copies the values. Unlike a
// chain of Add calls, it takes time in proportion to their size.
func CollectHeaders(seq iter.Seq2[string, []byte]) (h Headers) {
	const usual = 96 // bytes; room for a few small headers
	for key, value := range seq {
		if h.wire == nil {
			h.wire = make(batch.Headers, 0, usual)
		}
		h.wire = h.wire.Append(key, value)
	}
	return h
}

// Get returns the value of the last header of that name. Do not change the bytes.
func (h Headers) Get(key string) ([]byte, bool) { return h.wire.Last(key) }

// All yields every header in order. Do not change the bytes.
func (h Headers) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for key, value := range h.wire.All() {
			if !yield(string(key), value) {
				return
			}
		}
	}
}

// Add returns the headers with one more at the end. It copies the value.
func (h Headers) Add(key string, value []byte) Headers { return Headers{h.wire.Add(key, value)} }

// Set returns the headers with all of that name replaced by one at the end. It copies the value.
func (h Headers) Set(key string, value []byte) Headers {
	return Headers{h.wire.Without(key).Add(key, value)}
}
