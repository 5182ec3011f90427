package main

import "slices"

const batchBytes = 64 << 10

// The contenders that targets name.
const (
	weirName  = "Weir"
	franzName = "franz-go"
	lanesName = "franz-go lanes"
)

// suite returns every workload.
func suite() []workload {
	return slices.Concat(
		consumeWorkloads(),
		seekWorkloads(),
		produceWorkloads(),
		keyWorkloads(),
		failureWorkloads(),
		interfaceWorkloads(),
		cliWorkloads(),
		latencyWorkloads(),
	)
}

// orders is the data that the workloads vary.
func orders(records int, changes ...func(*dataset)) dataset {
	d := dataset{Records: records, Partitions: 12, Keys: 10_000, ValueBytes: usualValueBytes, Codec: "lz4", BatchBytes: batchBytes}
	for _, change := range changes {
		change(&d)
	}
	return d
}

func withSize(bytes int) func(*dataset)    { return func(d *dataset) { d.ValueBytes = bytes } }
func withBatches(bytes int) func(*dataset) { return func(d *dataset) { d.BatchBytes = bytes } }
func withCodec(name string) func(*dataset) { return func(d *dataset) { d.Codec = name } }
func withPartitions(n int) func(*dataset)  { return func(d *dataset) { d.Partitions = n } }

func fixed(d *dataset)        { d.Fixed = true }
func distinctKeys(d *dataset) { d.Keys = 0 }
