"""Google's interpreter, with each of its three sets of CPU kernels."""

from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

KERNELS = {
    "reference": OpResolverType.BUILTIN_REF,
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "xnnpack": OpResolverType.BUILTIN,
}


def load(model: Path, kernels: str = "xnnpack") -> Interpreter:
    interpreter = Interpreter(str(model), num_threads=1, experimental_op_resolver_type=KERNELS[kernels])
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter: Interpreter, inputs: list[np.ndarray]) -> list[np.ndarray]:
    """Floats for a quantized input are real values, and quantized outputs are given so too."""
    for port, values in zip(interpreter.get_input_details(), inputs, strict=True):
        scale, zero_point = port["quantization"]
        if scale and values.dtype.kind == "f":
            limits = np.iinfo(port["dtype"])
            values = np.clip(np.rint(values / scale) + zero_point, limits.min, limits.max)
        interpreter.set_tensor(port["index"], values.astype(port["dtype"]))
    interpreter.invoke()
    outputs = []
    for port in interpreter.get_output_details():
        values, (scale, zero_point) = interpreter.get_tensor(port["index"]), port["quantization"]
        outputs.append((values.astype("f4") - zero_point) * np.float32(scale) if scale else values)
    return outputs


def left_by_xnnpack(model: Path) -> list[str]:
    """A delegate's nodes come last in the list, and so replace those that it took as producers."""
    interpreter = load(model)
    producers = {tensor: node for node in interpreter._get_ops_details() for tensor in node["outputs"]}
    pending, reached = [port["index"] for port in interpreter.get_output_details()], {}
    while pending:
        node = producers.get(pending.pop())
        if node and node["index"] not in reached:
            reached[node["index"]] = node["op_name"]
            pending.extend(node["inputs"])
    return sorted(name for name in reached.values() if name != "DELEGATE")


def sqnr(expected: np.ndarray, actual: np.ndarray) -> float:
    """Over the cells where a number is expected."""
    assert expected.shape == actual.shape
    defined = np.isfinite(expected)
    wanted, found = expected[defined].astype("f8"), actual[defined].astype("f8")
    noise = np.sum((wanted - found) ** 2)
    return float(10 * np.log10(np.sum(wanted**2) / noise)) if noise != 0 else np.inf
