package main

import (
	"context"
	"strings"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/cmd/weir/internal/output"
)

// printer writes out the records that pass the filters.
type printer struct {
	*consumeFlags
	codecs  codecs
	out     *output.Writer
	printed int64
	record  weir.Record // here, so that passing its address allocates nothing
}

// print reports whether more records are wanted.
func (p *printer) print(ctx context.Context, r weir.Record) (more bool, err error) {
	if !hasHeaders(r.Headers, p.headers) {
		return true, nil
	}
	p.record = r
	if err := p.codecs.decode(ctx, &p.record); err != nil {
		return false, err
	}
	if len(p.keys) > 0 && !isOneOf(p.record.Key, p.keys) {
		return true, nil
	}
	p.printed++
	return p.out.Write(&p.record) == nil && p.printed != p.limit, nil
}

// stream acks each batch once it has been written out.
func (p *printer) stream(ctx context.Context, consumer *weir.Consumer) error {
	for batch, err := range consumer.Stream(ctx) {
		more := err == nil
		for i := 0; i < len(batch.Records) && more; i++ {
			if more, err = p.print(ctx, batch.Records[i]); err != nil {
				batch.Records = batch.Records[:i]
			}
		}
		if p.out.Flush() != nil {
			return err
		}
		if consumer.Ack(batch.Records...); !more {
			return err
		}
	}
	return nil
}

func isOneOf(key []byte, keys []string) bool {
	for _, wanted := range keys {
		if key != nil && string(key) == wanted {
			return true
		}
	}
	return false
}

func hasHeaders(headers weir.Headers, filters []string) bool {
next:
	for _, filter := range filters {
		wantedName, wantedValue, byValue := strings.Cut(filter, "=")
		for name, value := range headers.All() {
			if name == wantedName && (!byValue || value != nil && string(value) == wantedValue) {
				continue next
			}
		}
		return false
	}
	return true
}
