package qport;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/**
 * A .qpm model that is ready to run. Close it to free its memory and threads. Calls from several threads take
 * turns. Whatever the C API refuses is an IllegalArgumentException with its message.
 */
public final class Session implements AutoCloseable {
  /** As a number of threads: one for each core. */
  public static final int ALL_CORES = 0;

  private static final int MOST_BOXES = 100;

  private long handle;
  private ByteBuffer boxFields;

  private Session(int status, long[] opened) throws IOException {
    try {
      Native.check(status);
    } catch (IllegalArgumentException refusal) {
      throw new IOException(refusal.getMessage());
    }
    handle = opened[0];
  }

  /** The file is mapped, and must not be changed while the session is open. */
  public static Session open(File file, int threads) throws IOException {
    long[] opened = new long[1];
    byte[] path = (file.getPath() + '\0').getBytes(StandardCharsets.UTF_8);
    return new Session(Native.openFile(path, threads, opened), opened);
  }

  /** The buffer's remaining bytes are copied. */
  public static Session open(ByteBuffer model, int threads) throws IOException {
    long[] opened = new long[1];
    return new Session(Native.openMemory(Native.remainingAsDirect(model), threads, opened), opened);
  }

  /** A part of a file, as in an AssetFileDescriptor, which may be closed afterwards. */
  public static Session open(int descriptor, long offset, long length, int threads) throws IOException {
    long[] opened = new long[1];
    return new Session(Native.openDescriptor(descriptor, offset, length, threads, opened), opened);
  }

  @Override
  public synchronized void close() {
    Native.close(handle);
    handle = 0;
  }

  public List<Port> getInputs() {
    return ports(true);
  }

  public List<Port> getOutputs() {
    return ports(false);
  }

  /** Empty if the source model did not name its classes. */
  public synchronized List<String> getClassNames() {
    List<String> names = new ArrayList<>();
    for (byte[] name; (name = Native.className(handle(), names.size())) != null; ) names.add(Native.text(name));
    return names;
  }

  /** Null if the input takes no picture, or the model records no normalization. */
  public synchronized Preprocessing getPreprocessing(int input) {
    float[] fields = Native.preprocessing(handle(), input);
    return fields == null ? null : new Preprocessing(FloatBuffer.wrap(fields));
  }

  /** Real values in row-major order. */
  public synchronized void setInput(int input, float[] values) {
    Native.check(Native.setInput(handle(), input, Objects.requireNonNull(values)));
  }

  /** Resizes and normalizes a picture of any size, as the model records. */
  public synchronized void setPicture(int input, Picture picture) {
    ByteBuffer[] planes = new ByteBuffer[picture.planes.length];
    int[] strides = new int[2 * planes.length];
    for (int index = 0; index < planes.length; ++index) {
      planes[index] = picture.planes[index].bytes;
      strides[2 * index] = picture.planes[index].rowStride;
      strides[2 * index + 1] = picture.planes[index].pixelStride;
    }
    Native.check(
        Native.setPicture(
            handle(), input, picture.format, picture.width, picture.height, picture.rotation, planes, strides));
  }

  public synchronized void run() {
    Native.check(Native.run(handle()));
  }

  /** A copy of the last run's values. */
  public synchronized float[] getOutput(int output) {
    FloatBuffer view = viewOutput(output);
    float[] values = new float[view.remaining()];
    view.get(values);
    return values;
  }

  /** The same in the session's own memory. Reading it after the next run, resize or close may crash the app. */
  public synchronized FloatBuffer viewOutput(int output) {
    ByteBuffer[] view = {ByteBuffer.allocate(0)};
    Native.check(Native.viewOutput(handle(), output, view));
    return view[0].order(ByteOrder.nativeOrder()).asFloatBuffer().asReadOnlyBuffer();
  }

  /** A detector's boxes with the usual limits: a confidence of 0.25, and an overlap of 0.7. */
  public List<Box> getBoxes() {
    return getBoxes(0.25f, 0.7f, MOST_BOXES);
  }

  /** The most confident come first. One is dropped if it overlaps a better one of its class by more. */
  public synchronized List<Box> getBoxes(float leastConfidence, float mostOverlap, int mostBoxes) {
    int bytes = Math.multiplyExact(mostBoxes, Box.BYTES);
    if (boxFields == null || boxFields.capacity() != bytes) boxFields = ByteBuffer.allocateDirect(bytes);
    int[] count = new int[1];
    Native.check(Native.boxes(handle(), leastConfidence, mostOverlap, boxFields, count));
    ByteBuffer fields = boxFields.duplicate().order(ByteOrder.nativeOrder());
    List<Box> boxes = new ArrayList<>();
    while (boxes.size() < count[0]) boxes.add(new Box(fields));
    return boxes;
  }

  /** Gives each input a new shape. Set the inputs again afterwards. */
  public synchronized void resize(long[]... shapes) {
    int[] ranks = Arrays.stream(shapes).mapToInt(shape -> shape.length).toArray();
    Native.check(Native.resize(handle(), ranks, Arrays.stream(shapes).flatMapToLong(Arrays::stream).toArray()));
  }

  private synchronized List<Port> ports(boolean input) {
    List<Port> ports = new ArrayList<>();
    for (byte[] name; (name = Native.portName(handle(), input, ports.size())) != null; ) {
      ports.add(new Port(Native.text(name), Native.portShape(handle(), input, ports.size())));
    }
    return ports;
  }

  private long handle() {
    if (handle == 0) throw new IllegalStateException("the session is closed");
    return handle;
  }
}
