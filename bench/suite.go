package main

import "slices"

const batchBytes = 64 << 10

// The contenders that targets name.
const (
	weirName  = "Weir"
	franzName = "franz-go"
	lanesName = "franz-go lanes"
)

// suite returns every workload. At scale 1, most runs take 1 to 3 seconds on two cores.
func suite() []workload {
	return slices.Concat(
		consumeWorkloads(),
		seekWorkloads(),
		produceWorkloads(),
		keyWorkloads(),
		failureWorkloads(),
		interfaceWorkloads(),
		latencyWorkloads(),
		cliWorkloads(),
	)
}

// orders is the data that the workloads vary.
func orders(records int, changes ...func(*dataset)) dataset {
	d := dataset{Records: records, Partitions: 12, Keys: 10_000, ValueBytes: 100, Codec: "lz4", BatchBytes: batchBytes}
	for _, change := range changes {
		change(&d)
	}
	return d
}
