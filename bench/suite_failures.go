package main

import "github.com/weir-stream/weir"

func failureWorkloads() []workload {
	const session, failing, healthy = "franz-go GroupTransactSession", "Weir with failures", "Weir with none"
	return []workload{{
		name: "eos/copy", about: "Each record is copied to another topic, exactly once, with a transaction a second",
		data: orders(1_000_000),
		contenders: []contender{
			{name: weirName, run: copyAll(weirCopier(weir.ConsumerConfig{}))},
			{name: session, run: copyAll(franzCopier)},
		},
		show: []metric{rate, cpu, allocs, peakRSS}, targets: []target{{weirName, rate, session, atLeast, 1}},
	}, {
		name: "eos/10ms", about: "As eos/copy, with a 10 ms handler by key and 1,024 workers",
		data:       orders(300_000),
		contenders: []contender{{name: weirName, run: evenCost.copy(weirCopier(byKey()))}},
		show:       []metric{ofLimit, rate, cpu, peakRSS}, targets: []target{{weirName, ofLimit, "", atLeast, 80}},
	}, {
		name: "failures/one-percent", about: "As keys/10ms, where 1% of records fail three times and become dead letters",
		data:       orders(200_000),
		contenders: []contender{{name: failing, run: healthyKeys(true)}, {name: healthy, run: healthyKeys(false)}},
		show:       []metric{healthyRate, cpu}, targets: []target{{failing, healthyRate, healthy, atLeast, 0.95}},
	}}
}
