package qport;

import java.nio.ByteBuffer;

/** A detected object, in the pixels of the upright picture. */
public final class Box {
  static final int BYTES = 24;

  public final float left;
  public final float top;
  public final float right;
  public final float bottom;
  public final float confidence;
  public final int classIndex;

  /** Reads the next qport_box. */
  Box(ByteBuffer fields) {
    left = fields.getFloat();
    top = fields.getFloat();
    right = fields.getFloat();
    bottom = fields.getFloat();
    confidence = fields.getFloat();
    classIndex = fields.getInt();
  }
}
