#!/usr/bin/env python3
"""What a model costs an app: the library's size, the time to open it, and memory (docs/android.md)."""

import argparse
import ctypes
import json
import re
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
TURNS = 7
RUNS = 20
MEGABYTE = 1e6


class Port(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("rank", ctypes.c_size_t),
        ("sizes", ctypes.c_void_p),
        ("elements", ctypes.c_size_t),
    )


class Cost(NamedTuple):
    open_ms: float
    run_ms: float
    peak_bytes: int


def resident_bytes(field: str) -> int:
    kilobytes = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes[0])


def measure(library_file: Path, model: Path) -> Cost:
    """Opens the model for the first time in this process, and runs it on one thread."""
    library = ctypes.CDLL(str(library_file))
    library.qport_last_error.restype = ctypes.c_char_p
    library.qport_input.restype = ctypes.POINTER(Port)

    def timed(function: str, *arguments: object) -> float:
        start = time.perf_counter()
        if library[function](*arguments) != 0:
            raise SystemExit(library.qport_last_error().decode())
        return 1e3 * (time.perf_counter() - start)

    session, first = ctypes.c_void_p(), ctypes.c_size_t(0)
    before = resident_bytes("VmRSS")
    open_ms = timed("qport_open_file", bytes(model), 1, ctypes.byref(session))
    count = library.qport_input(session, first).contents.elements
    callers_values = (ctypes.c_float * count)()
    timed("qport_set_input", session, first, callers_values, ctypes.c_size_t(count))
    run_ms = min(timed("qport_run", session) for _ in range(RUNS))
    return Cost(open_ms, run_ms, resident_bytes("VmHWM") - before - ctypes.sizeof(callers_values))


def stripped_size(library: Path) -> int:
    with tempfile.NamedTemporaryFile() as stripped:
        subprocess.run(["aarch64-linux-gnu-strip", "-o", stripped.name, library], check=True)
        return Path(stripped.name).stat().st_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a .qpm with one input")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--arm-library", type=Path, default=ROOT / "build-arm/lib/libqport.so")
    options = parser.parse_args()

    with ProcessPoolExecutor(max_workers=1, max_tasks_per_child=1) as fresh_processes:
        libraries = [options.build / "lib/libqport.so"] * TURNS
        costs = list(fresh_processes.map(measure, libraries, [options.model] * TURNS))
    open_ms, run_ms = min(cost.open_ms for cost in costs), min(cost.run_ms for cost in costs)
    print(f"opening: {open_ms:.1f} ms, or {open_ms / run_ms:.1f} runs of {run_ms:.2f} ms")

    bench = [options.build / "bin/qport", "bench", options.model, "--threads", "1", "--runs", "1", "--json"]
    arena = json.loads(subprocess.check_output(bench))["working_bytes"] / MEGABYTE
    file, peak = options.model.stat().st_size / MEGABYTE, max(cost.peak_bytes for cost in costs) / MEGABYTE
    files = (peak - arena) / file
    print(f"peak: {peak:.1f} MB, or the arena's {arena:.1f} and {files:.2f} times the file's {file:.1f}")
    if options.arm_library.exists():
        print(f"stripped arm64 library: {stripped_size(options.arm_library) / MEGABYTE:.2f} MB")


if __name__ == "__main__":
    main()
