"""Measures the tables of docs/accuracy.md, for the models of models.toml.

Finished cells are kept in the work folder, so a run can be resumed.
Needs numpy, onnx, onnxruntime and ai-edge-litert, and nncf for the peers' table.
"""

import argparse
import contextlib
import json
import logging
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import peers
import runtimes
import tomllib
from runtimes import Outputs

HERE = Path(__file__).resolve().parent
CALIBRATION_SAMPLES = 100
ENDINGS = {"native": ".qpm", "litert": ".tflite", "onnx": ".onnx", "nnapi": "", "hiai": ""}
ROUNDING_ONLY = ["--no-bias-correction", "--no-refit"]
STEPS = {
    "per-tensor min-max": [*ROUNDING_ONLY, "--per-tensor", "--no-equalize", "--method", "minmax"],
    "per channel, weighted ranges": ROUNDING_ONLY,
    "biases from statistics": ["--fast"],
    "biases layer by layer": ["--no-refit"],
    "refit": [],
}


class Case:
    """One model with its images."""

    def __init__(self, name: str, entry: dict[str, Any], options: argparse.Namespace) -> None:
        self.entry, self.program = entry, options.qport
        self.file = options.models / f"{name}.onnx"
        self.images, self.work = options.images / entry["images"], options.work / name
        self.work.mkdir(parents=True, exist_ok=True)
        self.shape_flags = ["--input-shape", ",".join(map(str, entry["shape"]))]
        self.image_flags = entry["flags"].split()

    def qport(self, *words: object) -> str:
        command = [self.program, *map(str, words)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def run_in_qport(self, model: Path, source: Path, out: Path, *flags: object) -> Outputs:
        listing = json.loads(self.qport("run", model, "--input", source, "-o", out, "--json", *flags))
        return [np.load(out / f"output_{index}.npy") for index in range(len(listing["outputs"]))]

    def remembered(self, name: str, measure: Callable[[], Any]) -> Any:
        cell = self.work / f"{name}.json"
        if not cell.exists():
            cell.write_text(json.dumps(measure()))
        return json.loads(cell.read_text())

    def pictures(self, part: str, most: int) -> Path:
        """A folder with so many of the images, evenly spread."""
        chosen = self.work / f"{part}-images"
        chosen.mkdir(exist_ok=True)
        files = sorted((self.images / part).iterdir())
        for file in files[:: max(len(files) // most, 1)][:most]:
            (chosen / file.name).write_bytes(file.read_bytes())
        return chosen

    def tensors(self, part: str, most: int) -> Path:
        """Those images as qport prepares them, so that every runtime sees the same numbers."""
        result = self.work / part / "output_0.npy"
        if result.exists():
            return result
        port = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.entry["shape"])
        copy = self.work / "copy.onnx"
        onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "copy", [port], [port])), copy)
        self.run_in_qport(copy, self.pictures(part, most), result.parent, *self.image_flags)
        return result

    def scored_samples(self) -> Path:
        return self.tensors("eval", self.entry["scored"])

    def score(self, actual: Outputs) -> float:
        """The mean SQNR in dB over the outputs, or over the parts of the first."""
        stored = self.work / "expected.npz"
        if not stored.exists():
            np.savez(stored, *runtimes.onnx_runtime(self.file, np.load(self.scored_samples()), fused=False))
        expected = list(np.load(stored).values())
        if parts := self.entry.get("parts"):
            expected, actual = (
                np.split(one[0], parts["starts"], parts["axis"]) for one in (expected, actual)
            )
        ratios = [
            np.sum(want.astype("f8") ** 2) / np.sum((want.astype("f8") - got) ** 2)
            for want, got in zip(expected, actual, strict=True)
        ]
        return float(np.mean(10 * np.log10(ratios)))

    def shipped(self, target: str, step: str = "refit") -> Path:
        model = self.work / f"{target}, {step}.qpm"
        if not model.exists():
            flags = [*self.shape_flags, *self.image_flags, "--target", target, *STEPS[step]]
            self.qport(
                "quantize", self.file, "--calib", self.images / "calib", "-o", model, "--keep-poor", *flags
            )
        export = model.with_suffix(ENDINGS[target])
        if not export.exists():
            self.qport("export", model, "--target", target, "-o", export)
        return export

    def our_score(self, target: str, step: str = "refit") -> float:
        model, samples = self.shipped(target, step), self.scored_samples()
        if target == "litert":
            return self.score(runtimes.litert(model, np.load(samples)))
        if target == "onnx":
            return self.score(runtimes.onnx_runtime(model, np.load(samples), fused=True))
        return self.score(self.run_in_qport(model, samples, self.work / "out"))

    def peer_score(self, peer: str) -> float:
        # Folded, with fixed sizes and a recent opset: several of the originals defeat the peers.
        folded, result = self.work / "float.onnx", self.work / f"{peer}.onnx"
        if not folded.exists():
            self.qport("export", self.file, *self.shape_flags, "--target", "onnx", "-o", folded)
        with contextlib.redirect_stdout(sys.stderr):  # their progress is no part of the table
            peers.QUANTIZERS[peer](folded, np.load(self.tensors("calib", CALIBRATION_SAMPLES)), result)
        return self.score(runtimes.onnx_runtime(result, np.load(self.scored_samples()), fused=False))

    def comparison(self) -> dict[str, Any]:
        pictures, labels = self.pictures("eval", self.entry["scored"]), self.work / "labels.txt"
        data = ["--data", pictures]
        if self.entry.get("labelled"):
            lines = (self.images / "labels.txt").read_text().splitlines(keepends=True)
            labels.write_text("".join(line for line in lines if (pictures / line.split()[0]).exists()))
            data += ["--labels", labels]
        models = [self.shipped(target) for target in ("native", "litert")]
        return json.loads(self.qport("compare", self.file, *models, *data, *self.shape_flags, "--json"))


Row = dict[str, object]


def targets_row(case: Case) -> Row:
    return {target: case.remembered(target, partial(case.our_score, target)) for target in ENDINGS}


def steps_row(case: Case) -> Row:
    return {step: case.remembered(step, partial(case.our_score, "native", step)) for step in STEPS}


def peers_row(case: Case) -> Row:
    return {peer: case.remembered(peer, partial(case.peer_score, peer)) for peer in peers.QUANTIZERS}


def tasks_row(case: Case) -> Row:
    result = case.remembered("comparison", case.comparison)
    reference = result["reference"]["task"]
    row: Row = {"task": reference["kind"], "float score": reference.get("score")}
    for model in result["models"]:
        for figure in ("score", "agreement", "psnr_db"):
            row[f"{model['target']} {figure}"] = model["task"].get(figure)
    return row


TABLES = {"targets": targets_row, "tasks": tasks_row, "steps": steps_row, "peers": peers_row}


def print_row(*cells: object) -> None:
    texts = [
        f"{cell:.1f}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in cells
    ]
    print("|", " | ".join(texts), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("names", nargs="*", help="measure only these models")
    parser.add_argument("--models", type=Path, required=True, help="the folder of the .onnx files")
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--qport", type=Path, default=HERE.parent / "build" / "bin" / "qport")
    options = parser.parse_intermixed_args()
    logging.disable(logging.WARNING)
    entries = tomllib.loads((HERE / "models.toml").read_text())
    for place, name in enumerate(options.names or entries):
        row = TABLES[options.table](Case(name, entries[name], options))
        if place == 0:
            print_row("Model", *row)
        print_row(entries[name]["title"], *row.values())


if __name__ == "__main__":
    main()
