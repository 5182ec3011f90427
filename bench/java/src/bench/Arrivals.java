package bench;

import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.temporal.ChronoUnit;

/**
 * Notes when each record reaches the handler, for java_latency.go. That sends the data several
 * times over, and all but the last pass warm the JVM.
 */
final class Arrivals implements Handler {
  /** The last pass. Its times are by id, and in microseconds since the epoch. */
  record Report(int count, long checksum, long[] started) {}

  private final Order order;
  private final int passes;
  private final int[] seen;
  private final long[] started;
  private final Tally tally = new Tally();

  Arrivals(Order order, int passes) {
    this.order = order;
    this.passes = passes;
    seen = new int[order.count()];
    started = new long[order.count()];
  }

  /** Prints a line when it is ready for the first record. */
  Report time() throws Exception {
    var meter = new Meter();
    var config = order.consumerConfig();
    config.put("group.id", order.scratch());
    config.remove("fetch.max.wait.ms"); // With no backlog, a fetch should be waiting when a record comes.
    Member member = new PollLoop(new Member.Job(config, order.topic(), this, meter));
    Wait.until(meter::started);
    System.out.println("ready");
    Wait.until(() -> tally.count() >= order.count());
    member.leave();
    return new Report(tally.count(), tally.checksum(), started);
  }

  @Override
  public void handle(ByteBuffer key, ByteBuffer value) {
    int id = Records.idOf(value);
    started[id] = ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
    if (++seen[id] >= passes) {
      tally.handle(key, value);
    }
  }
}
