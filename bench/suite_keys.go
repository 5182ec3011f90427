package main

import "slices"

func keyWorkloads() []workload {
	both := func(scenario func(consumer) run) []contender {
		return []contender{{name: weirName, run: scenario(weirByKey)}, {name: lanesName, run: scenario(franzLanes(false))}}
	}
	withPools := func(scenario func(consumer) run) []contender {
		return append(both(scenario), contender{name: lanesName + " with pools", run: scenario(franzLanes(true))})
	}
	show := []metric{ofLimit, rate, cpu, peakRSS}
	nearLimit := []target{{weirName, ofLimit, "", atLeast, 90}, {weirName, rate, lanesName, atLeast, 2}}
	nearSkewedLimit := []target{{weirName, ofLimit, "", atLeast, 85}}
	aheadOfJava := []target{
		{weirName, rate, parallelConsumerName, atLeast, 1},
		{weirName, cpu, parallelConsumerName, atMost, 0.5},
		{weirName, peakRSS, parallelConsumerName, atMost, 0.25},
	}
	return []workload{{
		name: "keys/10ms", about: "A 10 ms handler by key: 1,024 workers, 10,000 keys, 12 partitions",
		data:       orders(200_000),
		contenders: append(both(evenCost.drain), javaParallelConsumer), show: show, targets: slices.Concat(nearLimit, aheadOfJava),
	}, {
		name: "keys/one-partition", about: "A 10 ms handler by key: 1,024 workers, 10,000 keys, 1 partition",
		data:       orders(200_000, withPartitions(1)),
		contenders: both(evenCost.drain), show: show, targets: nearLimit,
	}, {
		// Slow calls near the end leave workers idle, so a shorter run would measure mostly its tail.
		name: "keys/slow-calls", about: "As keys/10ms, with 1% of calls taking 500 ms",
		data:       orders(600_000),
		contenders: both(unevenCost.drain), show: []metric{ofLimit, rate, bulkRate, cpu, peakRSS}, targets: nearSkewedLimit,
	}, {
		name: "keys/zipf", about: "As keys/10ms, with Zipf keys (exponent 0.7: the first key has 2% of the records)",
		data:       orders(12_000, func(d *dataset) { d.Zipf = 0.7 }),
		contenders: both(evenCost.drain), show: show, targets: nearSkewedLimit,
	}, {
		name: "keys/empty", about: "A handler that only counts, by key: 1,024 workers, 10,000 keys. Weir runs so quick a handler in partition order",
		data:       orders(2_000_000),
		contenders: withPools(drainParallel),
		show:       []metric{cpu, rate, allocs, peakRSS}, targets: []target{{weirName, cpu, lanesName, atMost, 0.5}},
	}, {
		name: "keys/5us", about: "As keys/empty, with about 5 µs of computing in each call, so Weir queues by key. The CPU includes it",
		data:       orders(500_000),
		contenders: withPools(computing), show: []metric{cpu, rate, allocs, peakRSS},
	}, {
		name: "keys/steady", about: "Records arrive at half of capacity, and 1% of calls take 500 ms; the wait of keys with no slow call",
		data: orders(100_000), unloaded: true,
		contenders: both(steadyArrivals),
		show:       []metric{waitP99, waitP50}, targets: []target{{weirName, waitP99, lanesName, atMost, 0.1}},
	}, {
		name: "keys/stuck", about: "One key keeps failing while a million other records pass, and the consumer restarts",
		data:       orders(1_001_000),
		contenders: []contender{{name: weirName, run: watchHeap(restartWithStuckKey)}},
		show:       []metric{repeats, liveHeap, heapLeft},
		targets:    []target{{weirName, repeats, "", atMost, 0}, {weirName, liveHeap, "", atMost, budgetMiB}},
	}, {
		name: "keys/distinct", about: "A handler that only counts, by key, where each record has a key of its own",
		data:       orders(10_000_000, distinctKeys),
		contenders: []contender{{name: weirName, run: watchHeap(drainParallel(weirByKey))}},
		show:       []metric{liveHeap, peakRSS}, targets: []target{{weirName, liveHeap, "", atMost, budgetMiB}},
	}}
}
