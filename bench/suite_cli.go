package main

func cliWorkloads() []workload {
	const kcat = "kcat"
	show, twice := []metric{rate, cpu, toolRSS}, []target{{weirName, rate, kcat, atLeast, 2}}
	return []workload{{
		name: "cli/dump", about: "The keys and values of 5 million records, from a topic to a file",
		data:       orders(5_000_000),
		contenders: []contender{{name: weirName, run: dumpWith(weirDump)}, {name: kcat, run: dumpWith(kcatDump)}},
		show:       show, targets: twice,
	}, {
		name: "cli/load", about: "5 million keys and values, from a file to a topic; snappy, acks=all, idempotent",
		data: orders(5_000_000), unloaded: true,
		contenders: []contender{{name: weirName, run: loadWith(weirLoad)}, {name: kcat, run: loadWith(kcatLoad)}},
		show:       show, targets: twice,
	}}
}
