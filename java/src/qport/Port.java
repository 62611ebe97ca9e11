package qport;

/** An input or an output. */
public final class Port {
  public final String name;
  private final long[] shape;

  Port(String name, long[] shape) {
    this.name = name;
    this.shape = shape;
  }

  public long[] getShape() {
    return shape.clone();
  }
}
