"""Times qport and ONNX Runtime on the same models, in int8 and in float, and prints a Markdown table.

python bench/speed.py MODEL.onnx...

A model needs one float input of a fixed shape, and opset 13 or later. Both tools calibrate on random
samples, which is enough for timing. The two take turns, and each figure is the shortest run seen.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime import quantization

CALIBRATION_SAMPLES = 4
RUNS_PER_TURN = 20


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds: list[dict[str, np.ndarray]]) -> None:
        self.remaining = iter(feeds)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.remaining, None)


def open_peer(model: Path, threads: int, save_folded: Path | None = None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if save_folded:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(save_folded)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def time_peer(model: Path, feed: dict[str, np.ndarray], threads: int) -> float:
    session = open_peer(model, threads)
    shortest = float("inf")
    for _ in range(RUNS_PER_TURN):
        start = time.perf_counter()
        session.run(None, feed)
        shortest = min(shortest, time.perf_counter() - start)
    return shortest * 1000


def run_qport(options: argparse.Namespace, *words: object) -> dict[str, float]:
    command = [str(word) for word in (options.qport, *words, "--json")]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def compare(options: argparse.Namespace, ours: Path, theirs: Path, feed: dict[str, np.ndarray]) -> str:
    flags = ["--threads", options.threads, *(["--isa", options.isa] if options.isa else [])]
    our_ms = their_ms = float("inf")
    for _ in range(options.turns):
        our_ms = min(our_ms, run_qport(options, "bench", ours, *flags)["min_ms"])
        their_ms = min(their_ms, time_peer(theirs, feed, options.threads))
    return f"{our_ms:.1f} | {their_ms:.1f} | {our_ms / their_ms:.2f}"


def measure(options: argparse.Namespace, model: Path, scratch: Path) -> str:
    folded, peer_int8, our_int8 = scratch / "folded.onnx", scratch / "int8.onnx", scratch / "int8.qpm"
    port = open_peer(model, 1, save_folded=folded).get_inputs()[0]
    samples = np.random.default_rng(1).standard_normal((CALIBRATION_SAMPLES, *port.shape), np.float32)
    feeds = [{port.name: sample} for sample in samples]
    for index, sample in enumerate(samples):
        np.save(scratch / f"sample_{index}.npy", sample)

    run_qport(options, "quantize", model, "--calib", scratch, "--fast", "-o", our_int8)
    # Unsigned activations and signed weights are what ONNX Runtime runs fastest on x86.
    quantization.quantize_static(
        folded, peer_int8, Samples(feeds), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )
    int8 = compare(options, our_int8, peer_int8, feeds[0])
    return f"| {model.stem} | {int8} | {compare(options, model, model, feeds[0])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--qport", type=Path, default=Path(__file__).parents[1] / "build/bin/qport")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--turns", type=int, default=10)
    parser.add_argument("--isa", help="qport's instruction set; ONNX Runtime always takes the CPU's best")
    options = parser.parse_args()

    print("| Model | int8, ms | ONNX Runtime | Ratio | Float, ms | ONNX Runtime | Ratio |")
    print("|---|" + "--:|" * 6)
    for model in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            print(measure(options, model, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
