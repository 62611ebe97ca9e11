"""Measures what docs/accuracy.md reports: qport's quantizer step by step, beside ONNX Runtime's.

    python bench/accuracy.py MODELS.json --images DIR --work DIR [NAME...]

MODELS.json is a list of objects with `name`, `path` (relative to the list), `shape`, `resize`, `color`,
`mean`, `std`, `images` (a folder under --images, with calib/, eval/ and perhaps labels.txt), `task`
("imagenet", "classifier" or "dense") and optionally `slices`, the borders of unlike quantities on the
last axis of the first output. Entries that are not float ONNX files are passed over.

Finished cells are kept in the work folder, so a run can be resumed. Needs numpy, onnx and onnxruntime.
"""

import argparse
import json
import logging
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

QPORT = Path(__file__).resolve().parent.parent / "build" / "bin" / "qport"
ROUNDING_ONLY = ["--no-bias-correction", "--no-refit"]
STEPS = {
    "per-tensor min-max": [*ROUNDING_ONLY, "--per-tensor", "--no-equalize", "--method", "minmax"],
    "per-channel, weighted ranges": ROUNDING_ONLY,
    "biases from statistics": ["--fast"],
    "bias correction": ["--no-refit"],
    "refit": [],
}
PEER_METHODS = ["MinMax", "Percentile"]
SCORED_SAMPLES = {"dense": 30, "classifier": 300, "imagenet": 300}

Outputs = list[np.ndarray]


def qport(*words: object) -> str:
    return subprocess.run([QPORT, *map(str, words)], check=True, capture_output=True, text=True).stdout


def run_qport(model: Path, source: Path, out: Path, *flags: object) -> Outputs:
    listing = json.loads(qport("run", model, "--input", source, "-o", out, "--json", *flags))
    return [np.load(out / f"output_{index}.npy") for index in range(len(listing["outputs"]))]


def run_peer(model: Path, samples: np.ndarray) -> Outputs:
    """Without graph optimizations, so that the peer is not held back by its saturating AVX2 kernels."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    port = session.get_inputs()[0].name
    runs = [session.run(None, {port: sample[np.newaxis]}) for sample in samples]
    return [np.concatenate(output) for output in zip(*runs, strict=True)]


class Feeds(quantization.CalibrationDataReader):
    def __init__(self, port: str, samples: np.ndarray) -> None:
        self.feeds = iter([{port: sample[np.newaxis]} for sample in samples])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


class Case:
    """One model with its images."""

    def __init__(self, entry: dict[str, Any], root: Path, images: Path, work: Path) -> None:
        self.entry, self.file = entry, root / entry["path"]
        self.images, self.work = images / entry["images"], work / entry["name"]
        self.work.mkdir(parents=True, exist_ok=True)
        self.shape_flags = ["--input-shape", ",".join(map(str, entry["shape"]))]
        self.image_flags = ["--resize", entry["resize"], "--color", entry["color"]]
        for name in ("mean", "std"):
            self.image_flags += [f"--{name}", ",".join(map(str, entry[name]))]

    def remembered(self, name: str, measure: Callable[[], Any]) -> Any:
        cell = self.work / f"{name}.json"
        if not cell.exists():
            cell.write_text(json.dumps(measure()))
        return json.loads(cell.read_text())

    def tensors(self, part: str, most: int) -> Path:
        """Evenly spread images as qport prepares them, so that both quantizers see the same numbers."""
        result = self.work / part / "output_0.npy"
        if result.exists():
            return result
        chosen = self.work / f"{part}-images"
        chosen.mkdir(exist_ok=True)
        files = sorted((self.images / part).iterdir())
        for file in files[:: max(len(files) // most, 1)][:most]:
            (chosen / file.name).write_bytes(file.read_bytes())
        port = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.entry["shape"])
        onnx.save(
            onnx.helper.make_model(onnx.helper.make_graph([], "copy", [port], [port])),
            self.work / "copy.onnx",
        )
        run_qport(self.work / "copy.onnx", chosen, result.parent, *self.image_flags)
        return result

    def scored_samples(self) -> Path:
        return self.tensors("eval", SCORED_SAMPLES[self.entry["task"]])

    def float_file(self) -> Path:
        """Folded, with fixed sizes and a recent opset: the form that ONNX Runtime's quantizer needs."""
        file = self.work / "float.onnx"
        if not file.exists():
            qport("export", self.file, *self.shape_flags, "--target", "onnx", "-o", file)
        return file

    def score(self, actual: Outputs) -> float:
        """The mean SQNR in dB over the outputs, or over the slices of the first."""
        stored = self.work / "expected.npz"
        if not stored.exists():
            np.savez(stored, *run_peer(self.file, np.load(self.scored_samples())))
        expected = list(np.load(stored).values())
        if borders := self.entry.get("slices"):
            expected, actual = (np.split(side[0], borders[1:-1], axis=-1) for side in (expected, actual))
        ratios = [
            np.sum(want.astype("f8") ** 2) / np.sum((want.astype("f8") - got) ** 2)
            for want, got in zip(expected, actual, strict=True)
        ]
        return float(np.mean(10 * np.log10(ratios)))

    def quantized(self, step: str) -> Path:
        file = self.work / f"{step}.qpm"
        if not file.exists():
            flags = [*self.shape_flags, *self.image_flags, *STEPS[step]]
            qport("quantize", self.file, "--calib", self.images / "calib", "-o", file, *flags)
        return file

    def our_score(self, step: str) -> float:
        return self.score(run_qport(self.quantized(step), self.scored_samples(), self.work / "out"))

    def peer_score(self, method: str) -> float:
        file = self.work / f"{method}.onnx"
        port = onnx.load(self.float_file()).graph.input[0].name
        quantization.quantize_static(
            self.float_file(),
            file,
            Feeds(port, np.load(self.tensors("calib", 100))),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod[method],
        )
        return self.score(run_peer(file, np.load(self.scored_samples())))

    def comparison(self) -> dict[str, Any]:
        data = ["--data", self.images / "eval", "--labels", self.images / "labels.txt"]
        return json.loads(qport("compare", self.file, self.quantized("refit"), *data, "--json"))


def print_row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def print_sqnr_table(cases: list[Case]) -> None:
    print_row("Model", *(f"ONNX Runtime {method}" for method in PEER_METHODS), *STEPS)
    for case in cases:
        peers = [case.remembered(method, partial(case.peer_score, method)) for method in PEER_METHODS]
        print_row(
            case.entry["name"],
            *peers,
            *(case.remembered(step, partial(case.our_score, step)) for step in STEPS),
        )


def print_top1_table(cases: list[Case]) -> None:
    print_row("Model", "Float top-1", "int8 top-1", "Agreement")
    for case in cases:
        if case.entry["task"] == "imagenet":
            result = case.remembered("comparison", case.comparison)
            ours = result["models"][0]
            shares = [result["reference"]["top1"], ours["top1"], ours["agreement"]]
            print_row(case.entry["name"], *(float(share["percent"]) for share in shares))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", type=Path)
    parser.add_argument("names", nargs="*", help="measure only these models")
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--top1-only", action="store_true", help="skip the table of steps and peers")
    options = parser.parse_intermixed_args()
    logging.disable(logging.WARNING)
    cases = [
        Case(entry, options.models.parent, options.images, options.work)
        for entry in json.loads(options.models.read_text())
        if entry["path"].endswith(".onnx") and not entry.get("prequantized")
        if not options.names or entry["name"] in options.names
    ]
    if not options.top1_only:
        print_sqnr_table(cases)
    print_top1_table(cases)


if __name__ == "__main__":
    main()
