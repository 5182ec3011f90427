package bench;

import java.nio.ByteBuffer;
import java.util.concurrent.atomic.LongAdder;

/** Counts records in the low half of one number and sums their digests in the high half, as tally.go does. */
final class Tally implements Handler {
  private final LongAdder total = new LongAdder();

  @Override
  public void handle(ByteBuffer key, ByteBuffer value) {
    total.add(Records.digest(key, value) << 32 | 1);
  }

  int count() {
    return (int) total.sum();
  }

  long checksum() {
    return total.sum() >>> 32;
  }
}
