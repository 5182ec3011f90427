package main

func seekWorkloads() []workload {
	quick := []target{{weirName, roundTrips, "", under, 5}}
	show := []metric{roundTrips, slowestSeek}
	return []workload{{
		name: "seek/idle", about: "From Seek to the first record, in a consumer that has caught up",
		data: orders(1200, fixed), times: firstOfEach,
		contenders: []contender{{name: weirName, run: seekEach(idle)}}, show: show, targets: quick,
	}, {
		name: "seek/busy", about: "From Seek to the first record, in a consumer with a backlog and a 1 ms handler",
		data: orders(1_000_000), times: firstOfEach,
		contenders: []contender{{name: weirName, run: seekEach(busy)}}, show: show, targets: quick,
	}, {
		name: "seek/time", about: "SeekAll to a time, over 1,000 partitions",
		data: orders(50_000, fixed, withPartitions(1000)), times: laterHalfTwice,
		contenders: []contender{{name: weirName, run: seekToTime}},
		show:       []metric{lookups, seekTrips}, targets: []target{{weirName, lookups, "", atMost, 1}},
	}, {
		name: "seek/refetch", about: "One partition seeks while the others hold fetched records",
		data: orders(120_000, fixed), times: soughtTwice,
		contenders: []contender{{name: weirName, run: seekBesideOthers}},
		show:       []metric{othersRefetched, soughtRefetched}, targets: []target{{weirName, othersRefetched, "", atMost, 0}},
	}}
}
