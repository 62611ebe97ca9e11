package qport;

import java.nio.ByteBuffer;

/**
 * A bitmap or a camera frame. Each buffer is read from its position to its limit. A direct one is not copied, so
 * keep it unchanged until {@link Session#setPicture} returns. Strides are in bytes, and 0 means no gaps.
 */
public final class Picture {
  private static final int RGBA = 0;
  private static final int RGB = 1;
  private static final int GRAY = 2;
  private static final int YUV420 = 3;
  private static final int YUV420_VIDEO = 4;

  /** One plane of a YUV picture, as in android.media.Image.Plane. */
  public static final class Plane {
    final ByteBuffer bytes;
    final int rowStride;
    final int pixelStride;

    public Plane(ByteBuffer bytes, int rowStride, int pixelStride) {
      this.bytes = Native.remainingAsDirect(bytes);
      this.rowStride = rowStride;
      this.pixelStride = pixelStride;
    }
  }

  final int format;
  final int width;
  final int height;
  final int rotation;
  final Plane[] planes;

  private Picture(int format, int width, int height, int rotation, Plane... planes) {
    this.format = format;
    this.width = width;
    this.height = height;
    this.rotation = rotation;
    this.planes = planes;
  }

  /** As from Bitmap.copyPixelsToBuffer for ARGB_8888. Alpha is ignored. */
  public static Picture rgba(ByteBuffer pixels, int width, int height, int rowStride) {
    return new Picture(RGBA, width, height, 0, new Plane(pixels, rowStride, 0));
  }

  public static Picture rgb(ByteBuffer pixels, int width, int height, int rowStride) {
    return new Picture(RGB, width, height, 0, new Plane(pixels, rowStride, 0));
  }

  public static Picture gray(ByteBuffer pixels, int width, int height, int rowStride) {
    return new Picture(GRAY, width, height, 0, new Plane(pixels, rowStride, 0));
  }

  /** A camera's YUV_420_888: BT.601 with the full range. */
  public static Picture yuv420(Plane y, Plane u, Plane v, int width, int height) {
    return new Picture(YUV420, width, height, 0, y, u, v);
  }

  /** BT.601 with luma from 16 to 235. */
  public static Picture yuv420Video(Plane y, Plane u, Plane v, int width, int height) {
    return new Picture(YUV420_VIDEO, width, height, 0, y, u, v);
  }

  /** The same pixels, which a clockwise turn of 0, 90, 180 or 270 degrees makes upright. */
  public Picture withRotation(int degrees) {
    return new Picture(format, width, height, degrees, planes);
  }
}
