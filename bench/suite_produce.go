package main

import "slices"

func produceWorkloads() []workload {
	const intercepted = "Weir with three interceptors"
	pair := []contender{{name: weirName, run: produceAll(weirProducer(0))}, {name: franzName, run: produceAll(franzProducer)}}
	show, nearFranz := []metric{cpu, rate, brokerShare, peakRSS}, target{weirName, cpu, franzName, atMost, 1.05}
	return []workload{{
		name: "produce/100B", about: "One goroutine sends 100 B records without waiting; snappy, acks=all, idempotent",
		data: orders(1_000_000), dropSlow: true, // loaded for the Java client, which takes its records from there
		contenders: slices.Concat(pair, []contender{
			{name: intercepted, run: produceAll(weirProducer(3))},
			{name: saramaName, run: produceAll(saramaProducer)},
			{name: kafkaGoName, run: produceAll(kafkaGoProducer)},
			confluentPeer(produceAll(confluent.producer)),
			{name: kcatName, run: loadWith(kcatLoad)},
			javaProducer,
		}),
		show: show, targets: []target{nearFranz, {weirName, rate, saramaName, atLeast, 3}, {intercepted, cpu, franzName, atMost, 1.1}},
	}, {
		name: "produce/1KB", about: "The same with 1 KB records",
		data: orders(200_000, withSize(1000)), unloaded: true,
		contenders: pair, show: show, targets: []target{nearFranz},
	}, {
		name: "produce/100KB", about: "The same with 100 KB records",
		data: orders(2500, withSize(100_000)), unloaded: true,
		contenders: pair, show: show, targets: []target{nearFranz},
	}}
}
