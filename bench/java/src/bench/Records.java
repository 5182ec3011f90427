package bench;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Reads the keys and values that dataset.go makes. No method moves a buffer's position. */
final class Records {
  static final int KEY_BYTES = 16;

  private static final int DIGITS = Long.BYTES;
  private static final VarHandle LONGS =
      MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

  /** Gives the same number as digest in tally.go. */
  static long digest(ByteBuffer key, ByteBuffer value) {
    final long odd = 0x9e3779b97f4a7c15L;
    long h = (long) LONGS.get(key, keyDigits(key)) * odd;
    h += (long) LONGS.get(value, idDigits(value)) + value.remaining();
    h = (h ^ h >>> 32) * odd;
    return (h ^ h >>> 32) * odd >>> 32;
  }

  static int keyNumberOf(ByteBuffer key) {
    return parseDigits(key, keyDigits(key));
  }

  static int idOf(ByteBuffer value) {
    return parseDigits(value, idDigits(value));
  }

  private static int keyDigits(ByteBuffer key) {
    return key.limit() - DIGITS;
  }

  private static int idDigits(ByteBuffer value) {
    return value.limit() - 2 - DIGITS;
  }

  private static int parseDigits(ByteBuffer text, int from) {
    int n = 0;
    for (int i = from; i < from + DIGITS; i++) {
      n = n * 10 + text.get(i) - '0';
    }
    return n;
  }
}
