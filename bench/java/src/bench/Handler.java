package bench;

import java.nio.ByteBuffer;

/** What every peer calls for each record. */
interface Handler {
  void handle(ByteBuffer key, ByteBuffer value);
}
