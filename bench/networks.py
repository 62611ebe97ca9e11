"""Writes ResNet-18 and MobileNetV2 as ONNX files with seeded random weights, for timing only.

python bench/networks.py OUT_DIR
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

CLASSES = 1000
# Expansion, channels, blocks and first stride of each stage, from the MobileNetV2 paper's table 2.
MOBILENET_STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


@dataclass(frozen=True)
class Features:
    name: str
    channels: int


class Network:
    def __init__(self) -> None:
        self.image = Features("image", 3)
        self.graph = helper.make_graph(
            [], "network", [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])], []
        )
        self.random = np.random.default_rng(1)

    def constant(self, values: np.ndarray | float) -> str:
        name = f"constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def parameters(self, *shape: int) -> list[str]:
        """A filter that keeps the signal's spread through a ReLU, and a small bias."""
        weights = self.random.standard_normal(shape) * np.sqrt(2 / np.prod(shape[1:]))
        return [self.constant(weights), self.constant(self.random.standard_normal(shape[0]) / 10)]

    def apply(self, kind: str, x: Features, *others: str, **attributes: Any) -> Features:
        name = f"{kind}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(kind, [x.name, *others], [name], name, **attributes))
        return Features(name, x.channels)

    def convolve(self, x: Features, channels: int, size: int, stride: int = 1, groups: int = 1) -> Features:
        parameters = self.parameters(channels, x.channels // groups, size, size)
        y = self.apply("Conv", x, *parameters, strides=[stride] * 2, pads=[size // 2] * 4, group=groups)
        return Features(y.name, channels)

    def relu6(self, x: Features) -> Features:
        return self.apply("Clip", x, self.constant(0), self.constant(6))

    def classify(self, x: Features) -> onnx.ModelProto:
        x = self.apply("Flatten", self.apply("GlobalAveragePool", x))
        x = self.apply("Gemm", x, *self.parameters(CLASSES, x.channels), transB=1)
        self.graph.output.append(helper.make_tensor_value_info(x.name, TensorProto.FLOAT, [1, CLASSES]))
        return helper.make_model(self.graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])


def resnet18() -> onnx.ModelProto:
    net = Network()
    x = net.apply("Relu", net.convolve(net.image, 64, size=7, stride=2))
    x = net.apply("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    for block in range(8):
        channels = 64 << block // 2
        stride = channels // x.channels
        shortcut = x if stride == 1 else net.convolve(x, channels, size=1, stride=stride)
        x = net.apply("Relu", net.convolve(x, channels, size=3, stride=stride))
        x = net.apply("Relu", net.apply("Add", net.convolve(x, channels, size=3), shortcut.name))
    return net.classify(x)


def inverted_residual(net: Network, source: Features, expansion: int, channels: int, stride: int) -> Features:
    x = source if expansion == 1 else net.relu6(net.convolve(source, source.channels * expansion, size=1))
    x = net.relu6(net.convolve(x, x.channels, size=3, stride=stride, groups=x.channels))
    x = net.convolve(x, channels, size=1)
    return net.apply("Add", x, source.name) if stride == 1 and channels == source.channels else x


def mobilenetv2() -> onnx.ModelProto:
    net = Network()
    x = net.relu6(net.convolve(net.image, 32, size=3, stride=2))
    for expansion, channels, blocks, stride in MOBILENET_STAGES:
        for block in range(blocks):
            x = inverted_residual(net, x, expansion, channels, stride if block == 0 else 1)
    return net.classify(net.relu6(net.convolve(x, 1280, size=1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for make in (resnet18, mobilenetv2):
        onnx.save(make(), folder / f"{make.__name__}.onnx")


if __name__ == "__main__":
    main()
