package main

func produceWorkloads() []workload {
	const intercepted = "Weir with three interceptors"
	return []workload{{
		name: "produce/interceptors", about: "One goroutine sends 100 B records without waiting; snappy, acks=all, idempotent",
		data: orders(1_000_000), unloaded: true,
		contenders: []contender{
			{name: intercepted, run: produceAll(weirProducer(3))},
			{name: weirName, run: produceAll(weirProducer(0))},
			{name: franzName, run: produceAll(franzProducer)},
		},
		show: []metric{cpu, rate, allocs}, targets: []target{{intercepted, cpu, franzName, atMost, 1.1}},
	}}
}
