package bench;

import java.time.Duration;
import java.util.Arrays;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import java.util.function.UnaryOperator;

/** Consumes the order's topic as the only member of a group. */
final class Consume {
  // As in keys.go.
  static final int WORKERS = 1024;
  private static final Duration CALL_TIME = Duration.ofMillis(10);

  private final Order order;
  private final Member.Joiner library;
  private final Meter meter = new Meter();

  Consume(Order order, Member.Joiner library) {
    this.order = order;
    this.library = library;
  }

  /** Measures a handler that only counts. */
  Sample drain() throws Exception {
    return measure(UnaryOperator.identity());
  }

  /** Measures a handler that first waits, as it would for a database. */
  Sample drainSlowly() throws Exception {
    Sample sample = measure(tally -> (key, value) -> {
      Wait.sleep(CALL_TIME);
      tally.handle(key, value);
    });
    sample.figures().put("% of the limit", 100 * shortestSeconds() / meter.seconds());
    return sample;
  }

  private Sample measure(UnaryOperator<Handler> wrap) throws Exception {
    WarmUp.repeat(over -> consume(order.scratch() + "-" + UUID.randomUUID(), wrap, new Meter(), over));
    Tally tally = consume(order.scratch(), wrap, meter, () -> false);
    return new Sample(tally, meter.figures(order.count()));
  }

  private Tally consume(String group, UnaryOperator<Handler> wrap, Meter meter, BooleanSupplier over)
      throws Exception {
    var tally = new Tally();
    var config = order.consumerConfig();
    config.put("group.id", group);
    Member member = library.join(new Member.Job(config, order.topic(), wrap.apply(tally), meter));
    Wait.until(() -> tally.count() >= order.count() || over.getAsBoolean());
    meter.stop();
    member.leave();
    return tally;
  }

  /** Returns a time that no schedule can beat: all the work spread evenly, or that of the busiest key. */
  private double shortestSeconds() {
    int[] chains = new int[order.data().keys()];
    Topics.read(order, order.topic(), (key, value) -> chains[Records.keyNumberOf(key)]++);
    double calls = Math.max((double) order.count() / WORKERS, Arrays.stream(chains).max().orElseThrow());
    return calls * CALL_TIME.toNanos() / 1e9;
  }
}
