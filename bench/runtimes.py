"""The vendors' runtimes. Each takes the samples one at a time, and joins each output along axis 0."""

from pathlib import Path

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

Outputs = list[np.ndarray]


def joined(runs: list[Outputs]) -> Outputs:
    return [np.concatenate(output) for output in zip(*runs, strict=True)]


def onnx_runtime(model: Path, samples: np.ndarray, *, fused: bool) -> Outputs:
    """Unfused, quantized layers run in float, so the saturating AVX2 kernels cost a peer nothing."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not fused:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    port = session.get_inputs()[0].name
    return joined([session.run(None, {port: sample[np.newaxis]}) for sample in samples])


def litert(model: Path, samples: np.ndarray) -> Outputs:
    """With XNNPACK, as an app has it by default."""
    interpreter = Interpreter(model_path=str(model), num_threads=1)
    interpreter.allocate_tensors()
    runs = []
    for sample in samples:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample[np.newaxis])
        interpreter.invoke()
        runs.append([interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()])
    return joined(runs)
