package qport;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/**
 * The C API, one call to a method. Those that can fail return its status. Text crosses as UTF-8 bytes, since
 * JNI's own strings have another encoding. Native code names no Java class, so shrinkers need no rules.
 */
final class Native {
  private static final int OK = 0;
  private static final int REFUSED = 1;
  private static final int OUT_OF_MEMORY = 2;

  static {
    System.loadLibrary("qport_jni");
  }

  private Native() {}

  static void check(int status) {
    if (status == OK) return;
    String message = text(lastError());
    if (status == REFUSED) throw new IllegalArgumentException(message);
    if (status == OUT_OF_MEMORY) throw new OutOfMemoryError(message);
    throw new IllegalStateException(message);
  }

  static String text(byte[] utf8) {
    return new String(utf8, StandardCharsets.UTF_8);
  }

  static native byte[] lastError();

  static native int openFile(byte[] path, int threads, long[] session);

  static native int openMemory(ByteBuffer bytes, int threads, long[] session);

  static native int openDescriptor(int descriptor, long offset, long length, int threads, long[] session);

  static native void close(long session);

  /** Null past the last port. */
  static native byte[] portName(long session, boolean input, int index);

  static native long[] portShape(long session, boolean input, int index);

  /** Null past the last class. */
  static native byte[] className(long session, int index);

  /** The fields of qport_preprocessing in order, or null. */
  static native float[] preprocessing(long session, int index);

  static native int setInput(long session, int index, float[] values);

  /** The strides are each plane's row stride and then its pixel stride. */
  static native int setPicture(
      long session, int index, int format, int width, int height, int rotation, ByteBuffer[] planes, int[] strides);

  static native int run(long session);

  static native int viewOutput(long session, int index, ByteBuffer[] view);

  /** Fills the buffer with qport_box structs. */
  static native int boxes(long session, float leastConfidence, float mostOverlap, ByteBuffer boxes, int[] count);

  static native int resize(long session, int[] ranks, long[] sizes);

  /** Native code can read only a direct buffer, and reads it whole. */
  static ByteBuffer remainingAsDirect(ByteBuffer buffer) {
    if (buffer.isDirect()) return buffer.slice();
    return ByteBuffer.allocateDirect(buffer.remaining()).put(buffer.duplicate());
  }
}
