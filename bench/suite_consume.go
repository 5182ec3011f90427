package main

import "slices"

// backlog is enough 100 B records to cost the fastest contender about 0.4 s of CPU.
const backlog = 3_000_000

func consumeWorkloads() []workload {
	var (
		likelyBest = []contender{
			{name: weirName, run: drain(weirRun)},
			{name: franzName, run: drain(franzLoop(false))},
			{name: poolsName, run: drain(franzLoop(true))},
			javaConsumer,
		}
		// With large records the cost is in moving bytes, where other peers come close.
		movers = slices.Concat(likelyBest, []contender{
			{name: saramaName, run: drain(saramaLoop)},
			{name: kafkaGoName, run: drain(kafkaGoLoop)},
		})
		everyone = slices.Concat(movers, []contender{
			confluentPeer(drain(confluent.consumer)),
			{name: kcatName, run: withFile(kcatGroup)},
			springConsumer,
		})

		half     = target{weirName, cpu, bestPeer, atMost, 0.5}
		level    = target{weirName, cpu, bestPeer, atMost, 1}
		headline = []target{half, {weirName, cpu, franzName, atMost, 0.5}, {weirName, allocs, "", under, 0.05}}
	)
	plain := withCodec("plain")
	overTLS := matrixRow("tls", "over TLS", orders(backlog), likelyBest, half)
	overTLS.tls = true
	return []workload{
		matrixRow("lz4", "100 B, lz4", orders(backlog), everyone, headline...),
		matrixRow("plain", "100 B, uncompressed", orders(backlog, plain), everyone, headline...),
		matrixRow("snappy", "100 B, snappy", orders(backlog, withCodec("snappy")), likelyBest, half),
		matrixRow("gzip", "100 B, gzip", orders(1_000_000, withCodec("gzip")), likelyBest, half),
		matrixRow("zstd", "100 B, zstd", orders(2_000_000, withCodec("zstd")), everyone, level),
		matrixRow("20B", "20 B, lz4", orders(5_000_000, withSize(20)), likelyBest, half),
		matrixRow("200B", "200 B, lz4", orders(2_000_000, withSize(200)), likelyBest, half),
		matrixRow("1KB-lz4", "1 KB, lz4", orders(400_000, withSize(1000)), movers, level),
		matrixRow("1KB", "1 KB, uncompressed", orders(750_000, withSize(1000), plain), everyone, level),
		matrixRow("10KB", "10 KB, uncompressed", orders(80_000, withSize(10_000), plain), movers, level),
		matrixRow("1MB", "1 MB, uncompressed", orders(800, withSize(1_000_000), plain, withBatches(1<<20)), everyone, level),
		matrixRow("batch-1", "1 record a batch, uncompressed", orders(500_000, withBatches(256), plain), everyone, level),
		matrixRow("batch-10", "10 records a batch", orders(1_500_000, withBatches(1550)), likelyBest, half),
		matrixRow("batch-8000", "about 8,000 records a batch", orders(backlog, withBatches(1_000_000)), likelyBest, half),
		matrixRow("headers", "three headers, not read", orders(2_000_000, func(d *dataset) { d.Headers = true }), likelyBest,
			half, target{weirName, cpu, franzName, atMost, 1.0 / 3}),
		matrixRow("partitions-1", "1 partition", orders(backlog, withPartitions(1)), likelyBest, half),
		matrixRow("partitions-1000", "1,000 partitions", orders(2_000_000, withPartitions(1000)), everyone, level),
		overTLS,
		{
			name: "consume/drivers", about: "Weir's four ways to consume 100 B records, lz4",
			data: orders(backlog),
			contenders: []contender{
				{name: "Run", run: drain(weirRun)},
				{name: "RunBatch", run: drain(weirRunBatch)},
				{name: "Stream", run: drain(weirStream)},
				{name: "Read", run: drain(weirRead)},
			},
			show:    []metric{cpu, rate, peakRSS},
			targets: []target{{"RunBatch", cpu, "Run", atMost, 1.3}, {"Stream", cpu, "Run", atMost, 1.3}, {"Read", cpu, "Run", atMost, 1.3}},
		}, {
			name: "consume/blocked", about: "Handlers block for a second before a backlog of 8 kB records that compresses 100:1",
			data: orders(150_000, withSize(8000), withBatches(1_000_000), func(d *dataset) { d.Padded = true }),
			contenders: []contender{
				{name: weirName, run: blockThenDrain(weirRun)},
				{name: franzName, run: blockThenDrain(franzLoop(false))},
			},
			show: []metric{blockedHeap, peakRSS}, targets: []target{{weirName, blockedHeap, "", atMost, 1.25 * budgetMiB}},
		},
	}
}

// matrixRow is a row of the consume matrix: a group drains a topic, with a handler that only counts.
func matrixRow(name, about string, data dataset, contenders []contender, targets ...target) workload {
	return workload{
		name: "consume/" + name, about: about, data: data, matrix: true, dropSlow: true,
		contenders: contenders, show: []metric{cpu, rate, allocs, peakRSS}, targets: targets,
	}
}
