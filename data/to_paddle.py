"""Writes the demo model in Paddle 3's form, with the weights of data/fashion/model.onnx.

Needs paddlepaddle and onnx from PyPI.
"""

from pathlib import Path

import onnx
import paddle
from paddle import Tensor, nn
from paddle.nn.functional import adaptive_avg_pool2d, relu

FOLDER = Path(__file__).parent / "fashion"


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2D(inputs, outputs, kernel, stride, padding=kernel // 2, groups=groups, bias_attr=False)
    return nn.Sequential(conv, nn.BatchNorm2D(outputs))


class FashionNet(nn.Layer):
    """The network of train.py, under the same layer names."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = conv_norm(1, 16, kernel=3)
        self.reduce = conv_norm(16, 32, kernel=3, stride=2)
        self.branch1 = conv_norm(32, 16, kernel=3)
        self.branch2 = conv_norm(16, 32, kernel=3)
        self.depthwise = conv_norm(32, 32, kernel=3, stride=2, groups=32)
        self.pointwise = conv_norm(32, 48, kernel=1)
        self.head = conv_norm(48, 64, kernel=3, stride=2)
        self.classifier = nn.Linear(64, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = relu(self.reduce(relu(self.stem(x))))
        x = relu(x + self.branch2(relu(self.branch1(x))))
        x = relu(self.pointwise(relu(self.depthwise(x))))
        return self.classifier(adaptive_avg_pool2d(relu(self.head(x)), 1).flatten(1))


def main() -> None:
    initializers = onnx.load(FOLDER / "model.onnx").graph.initializer
    weights = {
        tensor.name.replace("running_", "_"): onnx.numpy_helper.to_array(tensor) for tensor in initializers
    }
    weights["classifier.weight"] = weights["classifier.weight"].T
    model = FashionNet()
    for name, parameter in model.state_dict().items():
        parameter.set_value(weights[name.replace("_variance", "_var")].copy())
    model.eval()
    image = paddle.static.InputSpec([None, 1, 28, 28], "float32", "image")
    static = paddle.jit.to_static(model, input_spec=[image], full_graph=True)
    paddle.jit.save(static, str(FOLDER / "paddle" / "inference"))


if __name__ == "__main__":
    main()
