package bench;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;

/** The time that the process has taken. Its CPU time includes the collector's and the compiler's. */
record Usage(Duration wall, Duration cpu, Duration compiling) {
  private static final OperatingSystemMXBean SYSTEM =
      ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
  private static final CompilationMXBean COMPILER = ManagementFactory.getCompilationMXBean();

  static Usage now() {
    return new Usage(
        Duration.ofNanos(System.nanoTime()),
        Duration.ofNanos(SYSTEM.getProcessCpuTime()),
        Duration.ofMillis(COMPILER.getTotalCompilationTime()));
  }

  Usage minus(Usage earlier) {
    return new Usage(wall.minus(earlier.wall), cpu.minus(earlier.cpu), compiling.minus(earlier.compiling));
  }
}
