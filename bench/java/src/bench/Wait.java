package bench;

import java.time.Duration;
import java.util.function.BooleanSupplier;

/** Waits as wait.go does. */
final class Wait {
  private static final Duration POLL_INTERVAL = Duration.ofMillis(4);

  /** Polls, so that handlers need not signal. */
  static void until(BooleanSupplier done) {
    while (!done.getAsBoolean()) {
      sleep(POLL_INTERVAL);
    }
  }

  static void sleep(Duration time) {
    try {
      Thread.sleep(time.toMillis());
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }
}
