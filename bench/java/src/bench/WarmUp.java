package bench;

import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.function.BooleanSupplier;

/** Rehearses a job, with a new client each time, until the JIT compiler has settled or time is up. */
final class WarmUp {
  private static final Duration LONGEST = Duration.ofSeconds(4);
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
      round.run(() -> millis() >= end);
      settled = compiler.getTotalCompilationTime() - compiled < SETTLED * (millis() - began);
    }
    System.gc(); // The measured run does not pay for the rehearsals' garbage.
  }

  private static long millis() {
    return System.nanoTime() / 1_000_000;
  }
}
