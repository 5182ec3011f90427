package fetch

// pool counts bytes of one kind. Each kind has its own, so that none can crowd out the step that
// would free it. Fetcher.mu guards them all.
type pool struct {
	limit int64
	used  int64
	lent  int64 // the part of used that handlers pin, for as long as they like
}

// budget splits a fetcher's memory.
type budget struct {
	raw     pool // fetches in flight, and fetched bytes
	decoded pool // decompressed batches
	views   pool // the records that Read returns

	polled int64 // the part of raw that idle long polls have reserved
	owed   int64 // what the fetcher's owner holds beyond its own share; fetches make up for it
}

func newBudget(bytes int64) budget {
	return budget{raw: pool{limit: bytes / 2}, decoded: pool{limit: bytes / 3}, views: pool{limit: bytes / 6}}
}

func (b *budget) limit() int64 { return b.raw.limit + b.decoded.limit + b.views.limit }
func (b *budget) used() int64  { return b.raw.used + b.decoded.used + b.views.used }

// admits reports whether n more bytes fit. They always do when all that is in use is lent:
// that may never come back, and it is how one batch larger than the pool gets through.
func (p *pool) admits(n int64) bool { return p.used+n <= p.limit || p.used == p.lent }

// admitsFetch is admits for the raw pool, where idle long polls never come to an end either.
// It keeps a quarter of the whole free, since a broker sends its first batch however large it is.
func (b *budget) admitsFetch(n int64) bool {
	fits := b.raw.used+b.owed+n <= b.raw.limit && b.used()+b.owed+n <= b.limit()*3/4
	return fits || b.raw.used == b.raw.lent+b.polled
}

// Reading ahead and loans may each fill seven sixteenths of the raw pool. So an eighth is left for
// partitions that are waiting, however many others are slow or paused.
func (b *budget) admitsReadAhead(n int64) bool {
	return b.raw.used+b.owed+n <= b.raw.limit/16*7 && b.admitsFetch(n)
}

func (b *budget) admitsLoan(raw, decoded int64) bool {
	return b.raw.lent+raw <= b.raw.limit/16*7 && b.decoded.lent+decoded <= b.decoded.limit*3/4
}

// requestBytes is the most that one fetch asks for. Idle long polls hold that much per broker.
func (b *budget) requestBytes(brokers int) int64 {
	const most = 32 << 20
	return min(max(b.raw.limit/int64(max(8, 4*brokers)), 1), most)
}

// partitionBytes is how much to fetch at once from one of that many partitions:
// just little enough that all of them can lend theirs.
func (b *budget) partitionBytes(partitions int) int64 {
	// Asking for less than a batch would fill responses with fragments.
	const least = 64 << 10
	return max(b.raw.limit/5*2/int64(max(partitions, 1)), least)
}
