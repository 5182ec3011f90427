package main

func cliWorkloads() []workload {
	show, twice := []metric{rate, cpu, brokerShare, peakRSS}, []target{{weirName, rate, kcatName, atLeast, 2}}
	return []workload{{
		name: "cli/dump", about: "Keys and values, from a topic to a file",
		data:       orders(backlog),
		contenders: []contender{{name: weirName, run: dumpWith(weirDump)}, {name: kcatName, run: dumpWith(kcatDump)}},
		show:       show, targets: twice,
	}, {
		name: "cli/load", about: "Keys and values, from a file to a topic; snappy, acks=all, idempotent",
		data: orders(2_000_000), unloaded: true,
		contenders: []contender{{name: weirName, run: loadWith(weirLoad)}, {name: kcatName, run: loadWith(kcatLoad)}},
		show:       show, targets: twice,
	}}
}
