package bench;

import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.function.BooleanSupplier;

/**
 * Rehearses a job until the JIT compiler has settled. Each round has a new client, so that the
 * measured run's start and end meet no path that the compiler has not seen.
 */
final class WarmUp {
  private static final Duration LONGEST = Duration.ofSeconds(4);
  private static final Duration LONGEST_ROUND = Duration.ofMillis(1500);
  private static final double SETTLED = 0.05; // of a round spent compiling

  interface Round {
    /** Does the job, but gives up when its time is over. */
    void run(BooleanSupplier over) throws Exception;
  }

  static void repeat(Round round) throws Exception {
    CompilationMXBean compiler = ManagementFactory.getCompilationMXBean();
    long end = millis() + LONGEST.toMillis();
    boolean settled = false;
    while (!settled && millis() < end) {
      long began = millis();
      long compiled = compiler.getTotalCompilationTime();
      long roundEnd = Math.min(began + LONGEST_ROUND.toMillis(), end);
      round.run(() -> millis() >= roundEnd);
      settled = compiler.getTotalCompilationTime() - compiled < SETTLED * (millis() - began);
    }
    System.gc(); // The measured run does not pay for the rehearsals' garbage.
  }

  private static long millis() {
    return System.nanoTime() / 1_000_000;
  }
}
