package bench;

import com.sun.management.OperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** Measures the whole process, collector and compiler included, from the first start to the stop. */
final class Meter {
  private static final OperatingSystemMXBean SYSTEM =
      ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
  private static final CompilationMXBean COMPILER = ManagementFactory.getCompilationMXBean();
  private static final Path STATUS = Path.of("/proc/self/status");

  /** The JVM gives CPU time in ticks of this length, so a tiny run could seem to take none. */
  private static final long TICK_NANOS = 10_000_000;

  private record Reading(long nanos, long cpuNanos, long compilerMillis) {
    Reading() {
      this(System.nanoTime(), SYSTEM.getProcessCpuTime(), COMPILER.getTotalCompilationTime());
    }
  }

  private Reading from;
  private Reading to;
  private long peakKiB; // 0 where the system does not say

  synchronized void start() {
    if (from == null) {
      from = new Reading();
    }
  }

  synchronized boolean started() {
    return from != null;
  }

  synchronized void stop() throws IOException {
    to = new Reading();
    if (Files.exists(STATUS)) {
      for (String line : Files.readAllLines(STATUS)) {
        if (line.startsWith("VmHWM:")) {
          peakKiB = Long.parseLong(line.replaceAll("\\D", ""));
        }
      }
    }
  }

  synchronized double seconds() {
    return (to.nanos() - from.nanos()) / 1e9;
  }

  /** Returns the figures under the names that workload.go gives them. */
  synchronized Map<String, Double> figures(int records) {
    Map<String, Double> figures = new HashMap<>();
    figures.put("records/s", records / seconds());
    figures.put("CPU ns/record", (double) Math.max(to.cpuNanos() - from.cpuNanos(), TICK_NANOS) / records);
    figures.put("JIT ms", (double) to.compilerMillis() - from.compilerMillis()); // what the warm-up left undone
    if (peakKiB > 0) {
      figures.put("peak RSS MiB", peakKiB / 1024.0);
    }
    return figures;
  }
}
