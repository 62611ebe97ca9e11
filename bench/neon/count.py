#!/usr/bin/env python3
"""Counts the instructions that the int8 convolutions, or whole models, execute under qemu (docs/neon.md)."""

import argparse
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = ROOT / "build-arm"
LIBRARIES = "/usr/aarch64-linux-gnu"
PLUGIN = BUILD / "count_plugin.so"


class Layer(NamedTuple):
    """As in layer.h."""

    size: int
    inputs: int
    outputs: int
    kernel: int
    stride: int = 1
    groups: int = 1

    def without_stride(self) -> "Layer":
        return self._replace(size=self.size // self.stride, stride=1)

    def macs(self) -> int:
        return (self.size // self.stride * self.kernel) ** 2 * self.inputs * self.outputs // self.groups


def resnet18() -> Iterator[Layer]:
    yield Layer(224, 3, 64, 7, 2)
    size, width = 56, 64
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = channels // width
        yield Layer(size, width, channels, 3, stride)
        if stride > 1:
            yield Layer(size, width, channels, 1, stride)
        size, width = size // stride, channels
        yield Layer(size, width, width, 3)


def mobilenetv2() -> Iterator[Layer]:
    yield Layer(224, 3, 32, 3, 2)
    yield Layer(112, 32, 32, 3, groups=32)
    yield Layer(112, 32, 16, 1)
    size, width = 112, 16
    stages = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for channels, blocks, first_stride in stages:
        for stride in [first_stride] + [1] * (blocks - 1):
            wide = 6 * width
            yield Layer(size, width, wide, 1)
            yield Layer(size, wide, wide, 3, stride, groups=wide)
            size, width = size // stride, channels
            yield Layer(size, wide, width, 1)
    yield Layer(size, width, 1280, 1)


NETWORKS = {"resnet18": resnet18, "mobilenetv2": mobilenetv2}


def build(name: str, files: list[str], arguments: list[str | Path]) -> Path:
    program = BUILD / f"count_{name}"
    sources = [HERE / file for file in files]
    compiler = ["aarch64-linux-gnu-g++", "-std=c++20", f"-I{ROOT}"]
    subprocess.run([*compiler, *sources, *arguments, "-o", program], check=True)
    return program


def build_qport(name: str, files: list[str]) -> Path:
    subprocess.run(["cmake", "--build", BUILD, "--target", "qport_runtime"], check=True)
    libraries = [BUILD / folder / f"libqport_{folder}.a" for folder in ("runtime", "ir", "support")]
    return build(name, files, [*libraries, "-pthread"])


def build_xnnpack(sysroot: Path) -> Path:
    libraries = sysroot / "usr/lib/aarch64-linux-gnu"
    search = [f"-I{sysroot}/usr/include", f"-L{libraries}", f"-Wl,--disable-new-dtags,-rpath,{libraries}"]
    return build("xnnpack", ["main.cpp", "xnnpack_layer.cpp"], [*search, "-lXNNPACK"])


def count(program: Path, cpu: str, jobs: list[str]) -> list[tuple[str, int]]:
    """For each job, which is a line of the program's input, how it ran and its instructions."""
    command = ["qemu-aarch64", "-L", LIBRARIES, "-cpu", cpu, "-plugin", str(PLUGIN), str(program)]
    lines = "".join(f"{job}\n" for job in jobs)
    run = subprocess.run(command, input=lines, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        raise SystemExit(f"{program.name} failed on {cpu}:\n{run.stderr}")
    marks = [int(line.split()[1]) for line in run.stderr.splitlines() if line.startswith("executed ")]
    counts = [after - before for before, after in zip(marks[::2], marks[1::2], strict=True)]
    return list(zip(run.stdout.split(), counts, strict=True))


def report(program: Path, cpu: str, name: str, layers: Counter[Layer], each_layer: bool) -> None:
    total = 0
    counts = count(program, cpu, [" ".join(map(str, layer)) for layer in layers])
    for (layer, repeats), (algorithm, executed) in zip(layers.items(), counts, strict=True):
        total += repeats * executed
        if each_layer:
            shape = " ".join(f"{number:4}" for number in layer)
            rate = layer.macs() / executed
            print(f"  {repeats} x {shape} {executed / 1e6:7.2f} M {rate:5.1f} MAC each  {algorithm}")
    print(f"{name:12} {cpu:11} {total / 1e6:6.1f} million instructions", flush=True)


def report_models(models: list[Path], cpus: list[str]) -> None:
    program = build_qport("models", ["models.cpp"])
    for cpu in cpus:
        for model, (_, executed) in zip(models, count(program, cpu, list(map(str, models))), strict=True):
            print(f"{model.stem:12} {cpu:11} {executed / 1e6:6.1f} million instructions", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", nargs="+", default=["cortex-a53", "cortex-a76", "max"])
    parser.add_argument("--network", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--no-strides", action="store_true", help="shrink strided layers' sources instead")
    parser.add_argument("--layers", action="store_true", help="print every distinct layer")
    parser.add_argument("--xnnpack", type=Path, metavar="SYSROOT", help="count XNNPACK, unpacked there")
    parser.add_argument("--models", nargs="+", type=Path, metavar="QPM", help="count these whole, instead")
    options = parser.parse_args()

    subprocess.run(["c++", "-shared", "-fPIC", HERE / "count_plugin.cpp", "-o", PLUGIN], check=True)
    if options.models:
        report_models(options.models, options.cpu)
        return
    if options.xnnpack:
        program = build_xnnpack(options.xnnpack.resolve())
    else:
        program = build_qport("qport", ["main.cpp", "qport_layer.cpp"])
    for name in options.network:
        layers = Counter(
            layer.without_stride() if options.no_strides else layer for layer in NETWORKS[name]()
        )
        for cpu in options.cpu:
            report(program, cpu, name, layers, options.layers)


if __name__ == "__main__":
    main()
