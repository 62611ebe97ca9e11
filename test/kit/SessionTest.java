import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.concurrent.Callable;
import qport.Picture;
import qport.Preprocessing;
import qport.Session;

/** Runs the demo model from Java. Arguments: its .qpm, and the 28 x 28 gray pixels of a sneaker. */
public final class SessionTest {
  private static final int SIDE = 28;
  private static final int SNEAKER = 7;

  public static void main(String[] arguments) throws IOException {
    byte[] pixels = Files.readAllBytes(Paths.get(arguments[1]));
    float[] scores;
    try (Session session = Session.open(new File(arguments[0]), Session.ALL_CORES)) {
      checkDescription(session);
      scores = scoresFromFloats(session, pixels);
      for (float score : scores) check(score <= scores[SNEAKER], "the best class is the sneaker");
      check(Arrays.equals(scores, scores(session, asBitmap(pixels))), "a bitmap gives the same scores");
      check(Arrays.equals(scores, scores(session, asCameraFrame(pixels))), "a frame gives the same scores");
      check(session.viewOutput(0).equals(FloatBuffer.wrap(scores)), "the view holds the scores");
      checkRefusals(session);
    }

    Session copied = Session.open(ByteBuffer.wrap(Files.readAllBytes(Paths.get(arguments[0]))), 1);
    Picture gray = Picture.gray(ByteBuffer.wrap(pixels), SIDE, SIDE, 0);
    check(Arrays.equals(scores, scores(copied, gray)), "a model from memory gives the same scores");
    copied.resize(new long[] {1, 1, SIDE, SIDE});
    checkThrows(IllegalArgumentException.class, "no outputs yet", () -> copied.getOutput(0));
    copied.close();
    copied.close();
    checkThrows(IllegalStateException.class, "closed", copied::getInputs);
    System.out.println("The Java tests passed");
  }

  private static void checkDescription(Session session) {
    check(session.getInputs().size() == 1 && session.getOutputs().size() == 1, "one input and one output");
    check(Arrays.equals(session.getInputs().get(0).getShape(), new long[] {1, 1, SIDE, SIDE}), "the input's shape");
    check(session.getClassNames().isEmpty(), "the demo model names no classes");
    Preprocessing steps = session.getPreprocessing(0);
    check(steps.width == SIDE && steps.color == Preprocessing.Color.GRAY, "the size and the colour");
    check(steps.mean[0] == 0 && steps.deviation[0] == 255, "the normalization");
  }

  private static void checkRefusals(Session session) {
    Picture tooSmall = Picture.rgb(ByteBuffer.allocate(5), SIDE, SIDE, 0);
    checkThrows(IllegalArgumentException.class, "has 5 bytes", () -> scores(session, tooSmall));
    checkThrows(IllegalArgumentException.class, "the index is 1", () -> session.getOutput(1));
    checkThrows(IllegalArgumentException.class, "not upright boxes", session::getBoxes);
    String absent = "absent-\uD83D\uDC5F.qpm";
    checkThrows(IOException.class, absent, () -> Session.open(new File(absent), 1));
    checkThrows(IOException.class, "descriptor -1", () -> Session.open(-1, 0, 100, 1));
  }

  private static float[] scoresFromFloats(Session session, byte[] pixels) {
    float[] values = new float[pixels.length];
    for (int index = 0; index < values.length; ++index) values[index] = (pixels[index] & 0xFF) / 255f;
    session.setInput(0, values);
    session.run();
    return session.getOutput(0);
  }

  private static float[] scores(Session session, Picture picture) {
    session.setInput(0, new float[SIDE * SIDE]);
    session.setPicture(0, picture);
    session.run();
    return session.getOutput(0);
  }

  /** With gaps between the rows, in a buffer that does not start at 0. */
  private static Picture asBitmap(byte[] pixels) {
    int start = 12;
    int rowStride = 128;
    ByteBuffer rgba = ByteBuffer.allocateDirect(start + SIDE * rowStride);
    for (int index = 0; index < pixels.length; ++index) {
      int at = start + index / SIDE * rowStride + index % SIDE * 4;
      for (int channel = 0; channel < 3; ++channel) rgba.put(at + channel, pixels[index]);
    }
    rgba.position(start);
    return Picture.rgba(rgba, SIDE, SIDE, rowStride);
  }

  /** Lying on its left side, with interleaved chroma. */
  private static Picture asCameraFrame(byte[] pixels) {
    byte[] luma = new byte[pixels.length];
    for (int y = 0; y < SIDE; ++y) {
      for (int x = 0; x < SIDE; ++x) luma[(SIDE - 1 - x) * SIDE + y] = pixels[y * SIDE + x];
    }
    byte[] colourless = new byte[pixels.length / 2 - 1];
    Arrays.fill(colourless, (byte) 128);
    Picture.Plane chroma = new Picture.Plane(ByteBuffer.wrap(colourless), SIDE, 2);
    return Picture.yuv420(new Picture.Plane(ByteBuffer.wrap(luma), SIDE, 1), chroma, chroma, SIDE, SIDE)
        .withRotation(90);
  }

  private static void check(boolean holds, String what) {
    if (!holds) throw new AssertionError(what);
  }

  private static void checkThrows(Class<? extends Exception> type, String cause, Callable<?> action) {
    try {
      action.call();
    } catch (Exception thrown) {
      check(type.isInstance(thrown) && thrown.getMessage().contains(cause), "'" + cause + "', not " + thrown);
      return;
    }
    throw new AssertionError("nothing was thrown for '" + cause + "'");
  }
}
