package bench;

import java.time.Duration;
import java.util.function.BooleanSupplier;

/** Rehearses a job, with a new client each time, until the JIT compiler has settled or time is up. */
final class WarmUp {
  private static final double SETTLED = 0.05; // of a round spent compiling

  // The compiler needs CPU time, so that is the budget. The other limit is for a job that waits.
  private static final Duration MOST_CPU = Duration.ofSeconds(10);
  private static final Duration LONGEST = Duration.ofSeconds(20);

  interface Round {
    /** Does the job, but gives up when its time is over. */
    void run(BooleanSupplier over) throws Exception;
  }

  static void repeat(Round round) throws Exception {
    Usage first = Usage.now();
    BooleanSupplier over = () -> {
      Usage spent = Usage.now().minus(first);
      return spent.cpu().plus(spent.compiling()).compareTo(MOST_CPU) > 0 || spent.wall().compareTo(LONGEST) > 0;
    };
    boolean settled = false;
    while (!settled && !over.getAsBoolean()) {
      Usage before = Usage.now();
      round.run(over);
      Usage spent = Usage.now().minus(before);
      settled = spent.compiling().toNanos() < SETTLED * spent.wall().toNanos();
    }
    System.gc(); // The measured run does not pay for the rehearsals' garbage.
  }
}
