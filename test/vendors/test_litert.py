"""LiteRT exports, judged by Google's interpreter."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from interpreter import KERNELS, invoke, left_by_xnnpack, load, sqnr
from PIL import Image

DEMO = Path(__file__).parents[2] / "data/fashion"


def unpacked(model):
    return schema.ModelT.InitFromPackedBuf(model.read_bytes(), 0)


@pytest.mark.parametrize("kernels", KERNELS)
def test_the_cpp_tests_exports_compute_what_qport_does(kept_exports, kernels):
    exports, wrong = kept_exports(".tflite"), []
    assert len(exports) > 150
    for export in exports:
        tensors = unpacked(export.model).subgraphs[0].tensors
        # The kernel sets round a few codes differently, and the next layer spreads that.
        least = 30 if any(tensor.quantization for tensor in tensors) else 90
        try:
            actual = invoke(load(export.model, kernels), export.inputs)
            figures = [sqnr(*pair) for pair in zip(export.outputs, actual, strict=True)]
            assert all(figure >= least for figure in figures), figures
        except (AssertionError, RuntimeError, ValueError) as error:
            wrong.append(f"{export.name}: {error}")
    assert not wrong, "\n".join(wrong)


def test_export_says_what_xnnpack_leaves_behind(kept_exports):
    wrong = []
    for export in kept_exports(".tflite"):
        (note,) = [
            line for line in (export.model.parent / "notes.txt").read_text().splitlines() if "XNNPACK" in line
        ]
        said = sorted(
            name for count, name in re.findall(r"(\d+) ([A-Z_\d]+)", note) for _ in range(int(count))
        )
        if said != (left := left_by_xnnpack(export.model)):
            wrong.append(f"{export.name}: said {said}, but it left {left}")
    assert not wrong, "\n".join(wrong)


@pytest.fixture(scope="module")
def pictures():
    files = sorted(DEMO.glob("eval/**/*.png"))[::4]
    return np.stack([np.asarray(Image.open(file).convert("L")) for file in files])


@pytest.fixture(scope="module")
def float_answers(qport, pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("float")
    np.save(folder / "x.npy", pictures[:, None] / np.float32(255))
    qport("run", DEMO / "model.onnx", "--input", folder / "x.npy", "-o", folder / "out")
    return np.load(folder / "out/output_0.npy")


def quantized_demo(qport, folder, *options):
    model = folder / "demo.tflite"
    qport("quantize", DEMO / "model.onnx", "--calib", DEMO / "calib", "--std", 255, *options, "-o", model)
    return model


@pytest.mark.parametrize(
    "options, least",
    [
        ([], 35),
        (["--per-tensor"], 30),
        (["--activations", "s16"], 40),
        (["--weights", "s4"], 18),
        (["--min-sqnr", "43"], 40),
        (["--integer-ports"], 35),
        (["--pixel-input"], 35),
    ],
    ids=str,
)
def test_the_demo_keeps_its_answers(qport, pictures, float_answers, tmp_path, options, least):
    model = quantized_demo(qport, tmp_path, *options)
    samples = pictures[..., None] if "--pixel-input" in options else pictures[:, None] / np.float32(255)
    for kernels in KERNELS:
        interpreter = load(model, kernels)
        actual = np.concatenate([invoke(interpreter, [sample[None]])[0] for sample in samples])
        assert sqnr(float_answers, actual) > least, kernels


def test_no_kernel_set_shifts_a_global_average(qport, pictures, tmp_path):
    model = quantized_demo(qport, tmp_path)
    for kernels, resolver in KERNELS.items():
        interpreter = Interpreter(
            str(model), experimental_op_resolver_type=resolver, experimental_preserve_all_tensors=True
        )
        interpreter.allocate_tensors()
        (mean,) = [node for node in interpreter._get_ops_details() if node["op_name"] == "MEAN"]
        (step_in, zero_in), (step, zero) = (
            interpreter.get_tensor_details()[mean[side][0]]["quantization"] for side in ("inputs", "outputs")
        )
        errors = []
        for picture in pictures[:20]:
            invoke(interpreter, [picture[None, None] / np.float32(255)])
            exact = (interpreter.get_tensor(mean["inputs"][0]).mean((1, 2)) - zero_in) * step_in / step + zero
            errors.append(interpreter.get_tensor(mean["outputs"][0]).ravel() - exact.clip(-128, 127).ravel())
        # The built-in kernels round twice, which is worth up to an eighth of a step at these scales.
        assert abs(np.mean(errors)) < 0.125, kernels


def test_the_demo_runs_wholly_in_xnnpack_under_its_own_names(qport, tmp_path):
    model = quantized_demo(qport, tmp_path)
    assert left_by_xnnpack(model) == []
    source = json.loads(qport("inspect", DEMO / "model.onnx", "--json"))
    names = {kind: [port["name"] for port in source[kind]] for kind in ("inputs", "outputs")}
    assert load(model).get_signature_list() == {"serving_default": names}


def test_integer_ports_leave_no_float(qport, tmp_path):
    tensors = unpacked(quantized_demo(qport, tmp_path, "--integer-ports")).subgraphs[0].tensors
    assert {tensor.type for tensor in tensors} == {schema.TensorType.INT8, schema.TensorType.INT32}


def test_class_names_are_an_archive_that_others_can_read(kept_exports):
    (model,) = [export.model for export in kept_exports(".tflite") if "class names" in export.name]
    assert zipfile.ZipFile(model).read("labels.txt").decode() == "cat\nnaïve dog\ntwo lines\n"
