package main

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/weirschema"
)

// purchase has every field of a dataset's values.
type purchase struct {
	Event   string `json:"event" avro:"event"`
	Country string `json:"country" avro:"country"`
	Cents   int64  `json:"cents" avro:"cents"`
	SKU     int64  `json:"sku" avro:"sku"`
	Note    string `json:"note" avro:"note"`
	ID      string `json:"id" avro:"id"`
}

const (
	schemaID       = 1
	purchaseSchema = `{"type": "record", "name": "Purchase", "fields": [
		{"name": "event", "type": "string"}, {"name": "country", "type": "string"},
		{"name": "cents", "type": "long"}, {"name": "sku", "type": "long"},
		{"name": "note", "type": "string"}, {"name": "id", "type": "string"}]}`
)

// typed adapts a handler that runs in partition order. It gives h a blank value with the id that
// was decoded, so a run counts right only if it decoded right.
func (h handler) typed(d dataset) func(partition int32, key []byte, p purchase) {
	blanks := make([][]byte, d.Partitions)
	for i := range blanks {
		blanks[i] = make([]byte, d.ValueBytes, d.ValueBytes+128) // apart from its neighbour's cache line
	}
	return func(partition int32, key []byte, p purchase) {
		copy(idDigits(blanks[partition]), p.ID)
		h(partition, key, blanks[partition])
	}
}

func (t *trial) decodeWithWeir(ctx context.Context, codec weir.Codec[purchase], h handler) error {
	handle := h.typed(t.Data)
	return t.runWeir(ctx, weir.Decode(codec, func(_ context.Context, r weir.Record, p purchase) error {
		handle(r.Partition, r.Key, p)
		return nil
	}))
}

// decodeWithFranz decodes on every core, as Weir does.
func (t *trial) decodeWithFranz(ctx context.Context, decode func([]byte, any) error, h handler) error {
	handle := h.typed(t.Data)
	polling, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err := t.runFranz(polling, func(r *kgo.Record) {
		var p purchase
		if err := decode(r.Value, &p); err != nil {
			fail(err)
			return
		}
		handle(r.Partition, r.Key, p)
	})
	return errors.Join(err, unlessStopped(ctx, context.Cause(polling)))
}

func weirJSON(ctx context.Context, t *trial, h handler) error {
	return t.decodeWithWeir(ctx, weir.JSON[purchase](), h)
}

func franzJSON(ctx context.Context, t *trial, h handler) error {
	return t.decodeWithFranz(ctx, json.Unmarshal, h)
}

// weirAvro looks the schema up when the first record names it.
func weirAvro(ctx context.Context, t *trial, h handler) error {
	server := srfake.New()
	defer server.Close()
	server.SeedSchema(weirschema.ValueSubject(t.Topic), 1, schemaID, sr.Schema{Schema: purchaseSchema})
	registry, err := weirschema.NewRegistry(server.URL())
	if err != nil {
		return err
	}
	codec, err := weirschema.Avro[purchase](registry, weirschema.Config{})
	if err != nil {
		return err
	}
	return t.decodeWithWeir(ctx, codec, h)
}

// franzAvro is told the schema beforehand.
func franzAvro(ctx context.Context, t *trial, h handler) error {
	return t.decodeWithFranz(ctx, avroSerde().Decode, h)
}

func avroSerde() *sr.Serde {
	schema, serde := avro.MustParse(purchaseSchema), new(sr.Serde)
	serde.Register(schemaID, purchase{},
		sr.AppendEncodeFn(func(b []byte, v any) ([]byte, error) { return schema.AppendEncode(b, v) }),
		sr.DecodeFn(func(b []byte, v any) error {
			_, err := schema.Decode(b, v)
			return err
		}))
	return serde
}

// drainAvro is drain on a topic that holds the data as Avro. The first run to need it loads it.
func drainAvro(c consumer) run {
	return func(ctx context.Context, t *trial) error {
		t.Topic = namePrefix + "avro-" + t.Topic[len(namePrefix):]
		serde := avroSerde()
		err := t.kafka.load(ctx, t.Topic, t.Data, func(value []byte) ([]byte, error) {
			var p purchase
			if err := json.Unmarshal(value, &p); err != nil {
				return nil, err
			}
			return serde.Encode(p)
		})
		if err != nil {
			return err
		}
		return drain(c)(ctx, t)
	}
}
