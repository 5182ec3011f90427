package main

const backlog = 6_000_000 // records, for a handler that does nothing

func consumeWorkloads() []workload {
	costs := []metric{cpu, rate, allocs, peakRSS}
	loops := []contender{
		{name: weirName, run: drain(weirRun)},
		{name: franzName, run: drain(franzLoop(false))},
		{name: "franz-go with pools", run: drain(franzLoop(true))},
	}
	halfTheCPU := []target{{weirName, cpu, franzName, atMost, 0.5}, {weirName, allocs, "", under, 0.05}}
	return []workload{{
		name: "consume/plain", about: "A group consumes 100 B records, uncompressed",
		data:       orders(backlog, func(d *dataset) { d.Codec = "plain" }),
		contenders: loops, show: costs, targets: halfTheCPU,
	}, {
		name: "consume/lz4", about: "A group consumes 100 B records, lz4",
		data:       orders(backlog),
		contenders: loops, show: costs, targets: halfTheCPU,
	}, {
		name: "consume/headers", about: "A group consumes 100 B records, lz4, with three headers that the handler does not read",
		data:       orders(4_000_000, func(d *dataset) { d.Headers = true }),
		contenders: loops, show: costs, targets: []target{{weirName, cpu, franzName, atMost, 1.0 / 3}},
	}, {
		name: "consume/drivers", about: "Weir's four ways to consume 100 B records, lz4",
		data: orders(backlog),
		contenders: []contender{
			{name: "Run", run: drain(weirRun)},
			{name: "RunBatch", run: drain(weirRunBatch)},
			{name: "Stream", run: drain(weirStream)},
			{name: "Read", run: drain(weirRead)},
		},
		show:    costs,
		targets: []target{{"RunBatch", cpu, "Run", atMost, 1.3}, {"Stream", cpu, "Run", atMost, 1.3}, {"Read", cpu, "Run", atMost, 1.3}},
	}, {
		name: "consume/blocked", about: "Handlers block for a second before a backlog of 8 kB records that compresses 100:1",
		data: orders(300_000, func(d *dataset) { d.ValueBytes, d.BatchBytes = 8000, 1_000_000 }),
		contenders: []contender{
			{name: weirName, run: blockThenDrain(weirRun)},
			{name: franzName, run: blockThenDrain(franzLoop(false))},
		},
		show: []metric{blockedHeap, peakRSS}, targets: []target{{weirName, blockedHeap, "", atMost, 1.25 * budgetMiB}},
	}}
}
