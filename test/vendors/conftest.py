"""Holds qport's exports against the vendors' own runtimes. After a build: pytest test/vendors

Each runtime has a test_NAME.py. requirements.txt lists what they need.
"""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
QPORT = Path(os.environ.get("QPORT", ROOT / "build/bin/qport"))


@dataclass
class KeptExport:
    """A file that a C++ test exported, with an input and what qport's reference makes of it."""

    name: str
    model: Path
    inputs: list[np.ndarray]
    outputs: list[np.ndarray]


@pytest.fixture(scope="session")
def qport():
    def run(*words):
        done = subprocess.run([QPORT, *map(str, words)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def kept_exports(tmp_path_factory):
    """Gives the C++ tests' exports that have an ending, such as ".tflite"."""
    folder = tmp_path_factory.mktemp("kept")
    names = ["float_export", "integer_export", "prequantized_export", "litert", "onnx_target"]
    files = ",".join(f"[#{name}_test]" for name in names)
    tests = [QPORT.with_name("exporters_test"), "--filenames-as-tags", files]
    subprocess.run(tests, env=os.environ | {"QPORT_KEEP_EXPORTS": str(folder)}, check=True)

    def arrays(case, kind):
        return [np.load(case / f"{kind}_{i}.npy") for i in range(len(list(case.glob(f"{kind}_*.npy"))))]

    def with_ending(ending):
        found = []
        for model in sorted(folder.glob(f"*/model{ending}")):
            case = model.parent
            name = f"{case.name} {(case / 'test.txt').read_text()}"
            found.append(KeptExport(name, model, arrays(case, "input"), arrays(case, "output")))
        return found

    return with_ending
