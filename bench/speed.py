"""Times qport, ONNX Runtime and OpenVINO in int8 and in float, and prints a Markdown table.

python bench/speed.py MODEL.onnx...

A model needs one float input of a fixed shape, and opset 13 or later. Every tool calibrates on random
samples, which is enough for timing. They take turns, and each figure is the shortest run seen.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nncf
import numpy as np
import onnxruntime
import openvino
from onnxruntime import quantization
from peers import Reader

CALIBRATION_SAMPLES = 4
RUNS_PER_TURN = 10

Timer = Callable[[], float]  # milliseconds


def open_peer(model: Path, threads: int, save_folded: Path | None = None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if save_folded:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(save_folded)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def shortest_ms(run: Callable[[], object]) -> float:
    shortest = float("inf")
    for _ in range(RUNS_PER_TURN):
        start = time.perf_counter()
        run()
        shortest = min(shortest, time.perf_counter() - start)
    return shortest * 1000


def in_onnx_runtime(model: Path, feed: dict[str, np.ndarray], threads: int) -> Timer:
    return partial(shortest_ms, partial(open_peer(model, threads).run, None, feed))


def in_openvino(model: openvino.Model, sample: np.ndarray, threads: int) -> Timer:
    settings = {"INFERENCE_NUM_THREADS": threads, "NUM_STREAMS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.compile_model(model, "CPU", settings).create_infer_request()
    request.get_input_tensor().data[:] = sample
    return partial(shortest_ms, partial(request.infer, share_outputs=True))


def run_qport(options: argparse.Namespace, *words: object) -> dict[str, float]:
    command = [str(word) for word in (options.qport, *words, "--json")]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def in_qport(options: argparse.Namespace, model: Path) -> Timer:
    flags = ["--threads", options.threads, *(["--isa", options.isa] if options.isa else [])]
    return lambda: run_qport(options, "bench", model, "--runs", RUNS_PER_TURN, *flags)["min_ms"]


def measure(options: argparse.Namespace, model: Path, scratch: Path) -> str:
    folded, peer_int8, our_int8 = scratch / "folded.onnx", scratch / "int8.onnx", scratch / "int8.qpm"
    port = open_peer(model, 1, save_folded=folded).get_inputs()[0]
    samples = np.random.default_rng(1).standard_normal((CALIBRATION_SAMPLES, *port.shape), np.float32)
    feeds = [{port.name: sample} for sample in samples]
    for index, sample in enumerate(samples):
        np.save(scratch / f"sample_{index}.npy", sample)

    run_qport(options, "quantize", model, "--calib", scratch, "--fast", "--keep-poor", "-o", our_int8)
    # Unsigned activations and signed weights are what ONNX Runtime runs fastest on x86.
    quantization.quantize_static(
        folded, peer_int8, Reader(feeds), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )
    vino_float = openvino.Core().read_model(model)
    with contextlib.redirect_stdout(sys.stderr):
        vino_int8 = nncf.quantize(vino_float, nncf.Dataset(list(samples)), subset_size=len(samples))

    timers = [
        in_qport(options, our_int8),
        in_onnx_runtime(peer_int8, feeds[0], options.threads),
        in_openvino(vino_int8, samples[0], options.threads),
        in_qport(options, model),
        in_onnx_runtime(model, feeds[0], options.threads),
        in_openvino(vino_float, samples[0], options.threads),
    ]
    times = np.min([[timer() for timer in timers] for _ in range(options.turns)], axis=0)
    cells = [model.stem]
    for ours, *peers in times.reshape(2, -1):
        cells += [*(f"{ms:.1f}" for ms in (ours, *peers)), f"{ours / min(peers):.2f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--qport", type=Path, default=Path(__file__).parents[1] / "build/bin/qport")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--turns", type=int, default=10)
    parser.add_argument("--isa", help="qport's instruction set; the peers always take the CPU's best")
    options = parser.parse_args()

    peers = "ONNX Runtime | OpenVINO | Ratio"
    print(f"| Model | int8, ms | {peers} | Float, ms | {peers} |")
    print("|---|" + "--:|" * 8)
    for model in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            print(measure(options, model, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
