package qport;

import java.nio.FloatBuffer;

/** What {@link Session#setPicture} does: value = (level from 0 to 255 - mean) / deviation. */
public final class Preprocessing {
  public enum Fit { STRETCH, CROP, LETTERBOX, LINE }

  public enum Interpolation { BILINEAR, BICUBIC, NEAREST }

  public enum Color { RGB, BGR, GRAY }

  public final int width;
  public final int height;
  public final int channels;
  public final boolean channelsLast;
  public final Fit fit;
  public final Interpolation interpolation;
  public final Color color;
  public final float cropRatio;
  public final float[] mean = new float[3];
  public final float[] deviation = new float[3];

  Preprocessing(FloatBuffer fields) {
    width = (int) fields.get();
    height = (int) fields.get();
    channels = (int) fields.get();
    channelsLast = fields.get() != 0;
    fit = Fit.values()[(int) fields.get()];
    interpolation = Interpolation.values()[(int) fields.get()];
    color = Color.values()[(int) fields.get()];
    cropRatio = fields.get();
    fields.get(mean).get(deviation);
  }
}
