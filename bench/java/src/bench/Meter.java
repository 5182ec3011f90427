package bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** Measures the whole process from the first start to the stop. */
final class Meter {
  private static final Path STATUS = Path.of("/proc/self/status");

  /** The JVM gives CPU time in ticks of this length, so a tiny run could seem to take none. */
  private static final long TICK_NANOS = 10_000_000;

  private Usage from;
  private Usage spent;
  private Ticks ticksFrom;
  private Ticks ticks;
  private long peakKiB; // 0 where the system does not say

  synchronized void start() {
    if (from == null) {
      ticksFrom = Ticks.now();
      from = Usage.now();
    }
  }

  synchronized boolean started() {
    return from != null;
  }

  synchronized void stop() throws IOException {
    start(); // A rehearsal can end before its client has joined.
    spent = Usage.now().minus(from);
    ticks = Ticks.now().minus(ticksFrom);
    if (Files.exists(STATUS)) {
      for (String line : Files.readAllLines(STATUS)) {
        if (line.startsWith("VmHWM:")) {
          peakKiB = Long.parseLong(line.replaceAll("\\D", ""));
        }
      }
    }
  }

  synchronized double seconds() {
    return spent.wall().toNanos() / 1e9;
  }

  /** Returns the figures under the names that workload.go gives them. */
  synchronized Map<String, Double> figures(int records) {
    Map<String, Double> figures = new HashMap<>();
    figures.put("records/s", records / seconds());
    figures.put("CPU ns/record", (double) Math.max(spent.cpu().toNanos(), TICK_NANOS) / records);
    figures.put("JIT ms", (double) spent.compiling().toMillis()); // what the warm-up left undone
    if (ticks.all() > 0) {
      figures.put("machine busy %", 100.0 * ticks.busy() / ticks.all());
    }
    if (peakKiB > 0) {
      figures.put("peak RSS MiB", peakKiB / 1024.0);
    }
    return figures;
  }
}
