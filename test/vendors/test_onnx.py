"""ONNX exports, judged by ONNX Runtime with its default settings."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from interpreter import sqnr
from onnx import helper, numpy_helper
from PIL import Image

DEMO = Path(__file__).parents[2] / "data/fashion"
SHAPE = (1, 3, 12, 12)


def run(model, samples, optimize=True):
    options = ort.SessionOptions()
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, options)
    return np.concatenate([session.run(None, {session.get_inputs()[0].name: x[None]})[0] for x in samples])


def kernels(model, folder):
    """The operators that a default session runs."""
    options = ort.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(folder / "optimized.onnx"), 3
    ort.InferenceSession(model, options)
    return [node.op_type for node in onnx.load(folder / "optimized.onnx").graph.node]


@pytest.fixture
def samples(tmp_path):
    values = np.random.default_rng(1).uniform(0, 1, (72, *SHAPE[1:])).astype("f4")
    np.save(tmp_path / "calib.npy", values[8:])
    return values[:8]


@pytest.fixture
def network(tmp_path):
    """Mostly positive weights on large codes, the worst case for 16-bit sums, in each form that must fuse."""
    random = np.random.default_rng(0)
    shapes = {"stem": (16, 3, 3, 3), "depthwise": (16, 1, 3, 3), "middle": (16, 16, 1, 1), "dense": (144, 10)}
    constants = {}
    for name, shape in shapes.items():
        fan_in = shape[0] if name == "dense" else np.prod(shape[1:])
        constants[name] = random.uniform(-1, 3, shape).astype("f4") / np.float32(fan_in)
    constants |= {"low": np.float32(0.3), "high": np.float32(0.7), "rows": np.array([1, 16, 144])}
    constants["bias"] = random.normal(0, 0.1, 10).astype("f4")
    nodes = [
        helper.make_node("Conv", ["x", "stem"], ["a"], pads=[1] * 4),
        helper.make_node("Clip", ["a", "low", "high"], ["b"]),
        helper.make_node("Conv", ["b", "depthwise"], ["c"], pads=[1] * 4, group=16),
        helper.make_node("HardSwish", ["c"], ["d"]),
        helper.make_node("Conv", ["d", "middle"], ["e"], name="middle_layer"),
        helper.make_node("Add", ["e", "b"], ["f"]),
        helper.make_node("Reshape", ["f", "rows"], ["g"]),
        helper.make_node("MatMul", ["g", "dense"], ["h"]),
        helper.make_node("Add", ["h", "bias"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "network",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, SHAPE)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, (1, 16, 10))],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    path = tmp_path / "float.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8), path)
    return path


def exported(qport, network, folder, *options):
    qport("quantize", network, "--calib", folder / "calib.npy", *options, "-o", folder / "q.qpm")
    qport("export", folder / "q.qpm", "--target", "onnx", "-o", folder / "q.onnx")
    onnx.checker.check_model(folder / "q.onnx", full_check=True)
    return folder / "q.onnx"


def test_the_cpp_tests_exports_compute_what_qport_does(kept_exports):
    exports, wrong = kept_exports(".onnx"), []
    assert len(exports) > 150
    for export in exports:
        # Its integer kernels round a few codes differently, and the next layer spreads that.
        least = 30 if b"QuantizeLinear" in export.model.read_bytes() else 90
        try:
            session = ort.InferenceSession(export.model)
            actual = session.run(
                None, {port.name: x for port, x in zip(session.get_inputs(), export.inputs, strict=True)}
            )
            figures = [sqnr(*pair) for pair in zip(export.outputs, actual, strict=True)]
            assert all(figure >= least for figure in figures), figures
        except Exception as error:  # ONNX Runtime's have no other base
            wrong.append(f"{export.name}: {error}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("options", [[], ["--fast"], ["--per-tensor"]])
def test_every_layer_fuses(qport, network, samples, tmp_path, options):
    model = exported(qport, network, tmp_path, "--target", "onnx", *options)
    used = kernels(model, tmp_path)
    gates = 0 if "--per-tensor" in options else 1  # the layer that lets gains through the hard-swish
    assert (used.count("QLinearConv"), used.count("QGemm")) == (3 + gates, 1), used
    assert sqnr(run(network, samples), run(model, samples)) > 35


@pytest.mark.parametrize(
    "options",
    [
        ["--target", "onnx", "--activations", "s8-symmetric"],
        ["--target", "litert"],
        ["--target", "nnapi"],
        ["--target", "nnapi", "--api-level", "29"],
        ["--target", "hiai"],
        ["--target", "native"],
        ["--target", "native", "--per-tensor"],
        ["--target", "native", "--activations", "s8-symmetric"],
        ["--target", "native", "--activations", "s16"],
        ["--target", "native", "--weights", "s4"],
    ],
    ids=" ".join,
)
def test_a_default_session_loses_nothing(qport, network, samples, tmp_path, options):
    model, expected = exported(qport, network, tmp_path, *options), run(network, samples)
    assert sqnr(expected, run(model, samples)) > sqnr(expected, run(model, samples, optimize=False)) - 0.5


def test_a_float_layer_stays_float(qport, network, samples, tmp_path):
    model = exported(qport, network, tmp_path, "--target", "onnx", "--keep-float", "middle_layer")
    assert kernels(model, tmp_path).count("QLinearConv") == 3  # with the gate


def test_pixel_input_takes_rgb_bytes(qport, network, tmp_path):
    flags = ["--color", "bgr", "--mean", "10,20,30", "--std", "200,220,240"]
    qport("convert", network, "--pixel-input", *flags, "-o", tmp_path / "pixels.onnx")
    rgb = np.random.default_rng(2).integers(0, 256, (4, 12, 12, 3), dtype="u1")
    normalized = ((rgb[..., ::-1] - np.float32([10, 20, 30])) / np.float32([200, 220, 240])).transpose(
        0, 3, 1, 2
    )
    assert sqnr(run(network, normalized), run(tmp_path / "pixels.onnx", rgb)) > 100


def test_the_demo_keeps_its_answers(qport, tmp_path):
    demo, model = DEMO, tmp_path / "demo.onnx"
    qport(
        "quantize", demo / "model.onnx", "--calib", demo / "calib", "--std", 255, "--pixel-input", "-o", model
    )
    assert not {"Conv", "FusedConv"} & set(kernels(model, tmp_path))
    pixels = np.stack(
        [np.asarray(Image.open(file).convert("L")) for file in sorted(demo.glob("eval/**/*.png"))]
    )
    expected, actual = (
        run(demo / "model.onnx", pixels[:, None] / np.float32(255)),
        run(model, pixels[..., None]),
    )
    assert np.mean(expected.argmax(1) == actual.argmax(1)) > 0.97
