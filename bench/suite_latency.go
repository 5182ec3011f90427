package main

func latencyWorkloads() []workload {
	senders := func(goroutines int) []contender {
		return []contender{{name: weirName, run: sendAll(goroutines, weirSender)}, {name: franzName, run: sendAll(goroutines, franzSender)}}
	}
	arrivals := func(perSecond int) []contender {
		return []contender{{name: weirName, run: endToEnd(perSecond, weirRun)}, {name: franzName, run: endToEnd(perSecond, franzLoop(false))}}
	}
	members := func(kip848 bool) []contender {
		return []contender{{name: weirName, run: joinAndLeave(kip848, weirMember)}, {name: franzName, run: joinAndLeave(kip848, franzMember)}}
	}
	latencies, noWorse := []metric{latencyP99, latencyP50}, []target{{weirName, latencyP99, franzName, atMost, 1}}
	gaps, brief := []metric{keptGap, movedGap}, []target{{weirName, keptGap, "", under, 50}}
	visited := orders(100_000, fixed)
	return []workload{{
		name: "latency/1k", about: "From produce to handler at 1,000 records/s, with one producer for all",
		data: orders(3000), unloaded: true,
		contenders: append(arrivals(1000),
			contender{name: javaName, run: javaEndToEnd(1000)},
			contender{name: saramaName, run: endToEnd(1000, saramaLoop)},
			contender{name: kafkaGoName, run: endToEnd(1000, kafkaGoLoop)},
			confluentPeer(endToEnd(1000, confluent.consumer)),
		),
		show: latencies, targets: noWorse,
	}, {
		name: "latency/50k", about: "From produce to handler at 50,000 records/s, with one producer for all",
		data: orders(100_000), unloaded: true,
		contenders: arrivals(50_000), show: latencies,
	}, {
		name: "send/lone", about: "One goroutine sends a record and waits for it: Send, and ProduceSync. The linger is 10 ms",
		data: orders(2000), unloaded: true, contenders: senders(1),
		show: []metric{latencyP50, latencyP99, cpu}, targets: []target{{weirName, latencyP50, "", under, millis(linger)}},
	}, {
		name: "send/64", about: "As send/lone, from 64 goroutines",
		data: orders(40_000), unloaded: true, contenders: senders(64),
		show: []metric{rate, latencyP50, latencyP99, cpu}, targets: []target{{weirName, cpu, franzName, atMost, 1.05}},
	}, {
		name: "rebalance/classic", about: "A member joins and leaves at 25,000 records/s, under the classic cooperative protocol; the time between a partition's handler calls",
		data: visited, unloaded: true, contenders: members(false), show: gaps, targets: brief,
	}, {
		name: "rebalance/kip-848", about: "As rebalance/classic, under KIP-848",
		data: visited, unloaded: true, contenders: members(true), show: gaps, targets: brief,
	}, {
		// It is last, since the broker is slow to delete its topics. Distinct keys take the partitions
		// in turn, so each has had its first write before the timing starts.
		name: "latency/1k-partitions-1000", about: "As latency/1k, over 1,000 partitions",
		data: orders(6000, withPartitions(1000), distinctKeys), unloaded: true,
		contenders: arrivals(1000), show: latencies, targets: noWorse,
	}}
}
