package weir

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	"github.com/weir-stream/weir/internal/retry"
)

// chain calls a producer's interceptors, and contains their failures.
type chain[K, V any] struct {
	interceptors []Interceptor[K, V]
	log          *slog.Logger
}

// contexts holds, for one message, the context that each interceptor returned. Most return the one
// that they were given, so it lists only the changes.
type contexts struct {
	senders context.Context // nil if the interceptors never saw the message
	changes []contextChange
}

type contextChange struct {
	interceptor int
	ctx         context.Context
}

// onSend passes m through the interceptors, and returns the last context.
func (c *chain[K, V]) onSend(ctx context.Context, m *Message[K, V], kept *contexts) context.Context {
	if len(c.interceptors) == 0 {
		return ctx
	}
	kept.senders = ctx
	for i := 0; ; i++ {
		err := c.sendFrom(&i, &ctx, m, kept)
		if err == nil {
			return ctx
		}
		c.log.ErrorContext(ctx, "an interceptor failed in OnSend and was skipped", c.describe(i, m.Topic, err)...)
	}
}

// sendFrom calls OnSend from interceptor i on, and leaves i at the first that fails.
func (c *chain[K, V]) sendFrom(i *int, ctx *context.Context, m *Message[K, V], kept *contexts) (err error) {
	defer retry.Recover(&err)
	for ; *i < len(c.interceptors); *i++ {
		next, changed, err := c.interceptors[*i].OnSend(*ctx, *m)
		if err != nil {
			return err
		}
		*m = changed
		if next != nil && !sameContext(next, *ctx) {
			*ctx = next
			kept.changes = append(kept.changes, contextChange{*i, next})
		}
	}
	return nil
}

// sameContext errs towards false, because == would panic on a struct that holds a slice.
func sameContext(a, b context.Context) bool {
	return a == context.Background() && b == a || reflect.TypeOf(a).Kind() == reflect.Pointer && a == b
}

func (c *chain[K, V]) onAcknowledgement(kept *contexts, md *Metadata, result error) {
	if kept.senders == nil {
		return
	}
	for i := 0; ; i++ {
		err := c.acknowledgeFrom(&i, kept, md, result)
		if err == nil {
			return
		}
		c.log.ErrorContext(kept.of(i), "an interceptor failed in OnAcknowledgement", c.describe(i, md.Topic, err)...)
	}
}

// acknowledgeFrom calls OnAcknowledgement from interceptor i on, and leaves i at the first that panics.
func (c *chain[K, V]) acknowledgeFrom(i *int, kept *contexts, md *Metadata, result error) (err error) {
	defer retry.Recover(&err)
	for ; *i < len(c.interceptors); *i++ {
		c.interceptors[*i].OnAcknowledgement(kept.of(*i), *md, result)
	}
	return nil
}

func (c *contexts) of(interceptor int) context.Context {
	for _, change := range slices.Backward(c.changes) {
		if change.interceptor <= interceptor {
			return change.ctx
		}
	}
	return c.senders
}

// close logs failures as well as returning them, since Producer.Close may not be there to hear.
func (c *chain[K, V]) close() error {
	var failures []error
	for i, interceptor := range c.interceptors {
		if err := callClose(interceptor); err != nil {
			c.log.Error("an interceptor failed in Close", "interceptor", c.name(i), "error", err)
			failures = append(failures, fmt.Errorf("closing interceptor %s: %w", c.name(i), err))
		}
	}
	return errors.Join(failures...)
}

func callClose[K, V any](i Interceptor[K, V]) (err error) {
	defer retry.Recover(&err)
	return i.Close()
}

func (c *chain[K, V]) name(i int) string { return fmt.Sprintf("%d (%T)", i, c.interceptors[i]) }

func (c *chain[K, V]) describe(i int, topic string, err error) []any {
	return withStack([]any{"interceptor", c.name(i), "topic", topic, "error", err}, err)
}

// withStack adds a panic's stack to log attributes.
func withStack(attrs []any, err error) []any {
	if p, ok := errors.AsType[*retry.PanicError](err); ok {
		return append(attrs, "stack", string(p.Stack))
	}
	return attrs
}
