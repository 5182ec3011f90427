package weir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/weir-stream/weir/internal/retry"
)

// Codec turns values into a record's bytes and back. Nil bytes are Kafka's null: a tombstone, or
// no key. A codec must be safe for concurrent use, and must not change the bytes that it decodes.
//
// An error from Decode is taken to be the record's fault. Mark one that is not, such as a schema
// registry being down, with [RetryAfter].
type Codec[T any] interface {
	// Encode returns the bytes of a value that is on its way to the topic.
	Encode(ctx context.Context, topic string, v T) ([]byte, error)

	// Decode returns the value of bytes that came from the topic.
	Decode(ctx context.Context, topic string, data []byte) (T, error)
}

// Decode makes a [Handler] of a typed function, which gets the record's value.
//
// A value that cannot be decoded is a [Permanent] failure. A tombstone gives nil if T has a nil,
// and is otherwise a Permanent failure too.
func Decode[T any](codec Codec[T], h func(ctx context.Context, r Record, v T) error) Handler {
	return func(ctx context.Context, r Record) error {
		var v T
		var err error
		if r.Value == nil {
			v, err = tombstone[T]()
		} else {
			v, err = codec.Decode(ctx, r.Topic, r.Value)
		}
		if err == nil {
			return h(ctx, r, v)
		}
		err = fmt.Errorf("decoding the value: %w", err)
		if _, retryable := retry.Wait(err); retryable || ctx.Err() != nil {
			return err
		}
		return Permanent(err)
	}
}

// Bytes passes bytes through as they are. Nil is a tombstone.
func Bytes() Codec[[]byte] { return bytesCodec{} }

type bytesCodec struct{}

func (bytesCodec) Encode(_ context.Context, _ string, v []byte) ([]byte, error)    { return v, nil }
func (bytesCodec) Decode(_ context.Context, _ string, data []byte) ([]byte, error) { return data, nil }

// String reads and writes a string's bytes, valid UTF-8 or not. The empty string is not a
// tombstone, and a tombstone cannot be decoded: use [Bytes] for topics that have them.
func String() Codec[string] { return stringCodec{} }

type stringCodec struct{}

func (stringCodec) Encode(_ context.Context, _, v string) ([]byte, error) { return []byte(v), nil }

func (stringCodec) Decode(_ context.Context, _ string, data []byte) (string, error) {
	if data == nil {
		return tombstone[string]()
	}
	return string(data), nil
}

// JSON uses encoding/json. A nil pointer, map, slice or interface is a tombstone, both ways.
// Its errors quote nothing from the value; unwrap one for encoding/json's own, which may.
func JSON[T any]() Codec[T] { return jsonCodec[T]{} }

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Encode(_ context.Context, _ string, v T) ([]byte, error) {
	if hasNil[T]() && reflect.ValueOf(&v).Elem().IsNil() {
		return nil, nil
	}
	data, err := json.Marshal(&v) // by address, or marshallers with pointer receivers are passed over
	if err != nil {
		return nil, &jsonError{reflect.TypeFor[T](), err}
	}
	return data, nil
}

func (jsonCodec[T]) Decode(_ context.Context, _ string, data []byte) (T, error) {
	if data == nil {
		return tombstone[T]()
	}
	var v, none T
	if err := json.Unmarshal(data, &v); err != nil {
		return none, Permanent(&jsonError{reflect.TypeFor[T](), err})
	}
	return v, nil
}

// jsonError words an error of encoding/json without the contents that it quotes.
type jsonError struct {
	target reflect.Type
	err    error
}

func (e *jsonError) Unwrap() error { return e.err }

func (e *jsonError) Error() string {
	if syntax, ok := errors.AsType[*json.SyntaxError](e.err); ok {
		return fmt.Sprintf("invalid JSON at byte %d", syntax.Offset)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](e.err); ok {
		kind, _, _ := strings.Cut(mismatch.Value, " ") // "number 12" loses its digits
		field := strings.TrimSuffix(e.target.String()+"."+mismatch.Field, ".")
		return fmt.Sprintf("the JSON %s at byte %d does not fit %s, of type %v", kind, mismatch.Offset, field, mismatch.Type)
	}
	if unsupported, ok := errors.AsType[*json.UnsupportedTypeError](e.err); ok {
		return unsupported.Error()
	}
	return fmt.Sprintf("converting between JSON and %v failed with a %T", e.target, e.err)
}

// tombstone returns what a null value decodes to.
func tombstone[T any]() (none T, err error) { //nolint:unparam // Callers return both results.
	if hasNil[T]() {
		return none, nil
	}
	return none, Permanent(fmt.Errorf("a tombstone has no value of type %v: use a pointer type, or Bytes", reflect.TypeFor[T]()))
}

func hasNil[T any]() bool {
	kind := reflect.TypeFor[T]().Kind()
	return kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice || kind == reflect.Interface
}
