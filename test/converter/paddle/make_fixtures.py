"""Saves the networks of networks.py under fixtures/, with the outputs that Paddle computes for them.

Run it twice: paddlepaddle 2.6 from PyPI writes fixtures/legacy/, and paddlepaddle 3 writes fixtures/json/.
Every model reads fixtures/input.f32. In a model's folder, expected.txt has a line for each output (its label
and sizes), and expected.f32 has their values end to end.
"""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import networks
import numpy as np
import paddle
from paddle import static
from paddle.static.quantization import PostTrainingQuantization

FIXTURES = Path(__file__).parent / "fixtures"
WRITES_JSON = int(paddle.version.major) >= 3
FORM = FIXTURES / ("json" if WRITES_JSON else "legacy")
INPUT = np.random.default_rng(0).uniform(-1, 1, (1, 4, 6, 7)).astype("float32")

Network = Callable[[paddle.Tensor], networks.Outputs]


@dataclass
class Model:
    program: static.Program
    source: paddle.Tensor
    outputs: networks.Outputs

    def run(self) -> dict[str, np.ndarray]:
        values = static.Executor().run(self.program, {"x": INPUT}, list(self.outputs.values()))
        return dict(zip(self.outputs, values, strict=True))

    def save(self, prefix: Path) -> None:
        outputs = list(self.outputs.values())
        static.save_inference_model(
            str(prefix), [self.source], outputs, static.Executor(), program=self.program
        )


def build(network: Network) -> Model:
    np.random.seed(0)
    paddle.seed(0)
    program, startup = static.Program(), static.Program()
    with static.program_guard(program, startup), paddle.utils.unique_name.guard():
        source = static.data("x", INPUT.shape)
        model = Model(program, source, network(source))
    static.Executor().run(startup)
    return model


def write_expected(folder: Path, outputs: dict[str, np.ndarray]) -> None:
    lines = [" ".join([label, *map(str, values.shape)]) for label, values in outputs.items()]
    (folder / "expected.txt").write_text("\n".join(lines) + "\n")
    np.concatenate([values.ravel() for values in outputs.values()]).astype("<f4").tofile(
        folder / "expected.f32"
    )


def save(network: Network) -> None:
    folder = FORM / network.__name__
    model = build(network)
    model.save(folder / "inference")
    write_expected(folder, model.run())


def save_as_paddle_1(network: Network) -> None:
    """A __model__ file, a file for each weight, and the first ReLU fused into its convolution."""
    folder = FORM / network.__name__
    model = build(network)
    expected = model.run()
    block = model.program.global_block()
    convolution, relu = block.ops[:2]
    convolution.desc.set_output("Output", relu.output("Out"))
    convolution._set_attr("fuse_relu", True)
    block._remove_op(1)
    program = static.normalize_program(model.program, [model.source], list(model.outputs.values()))
    static.save_vars(static.Executor(), str(folder), program, vars=program.all_parameters())
    (folder / "__model__").write_bytes(program.desc.serialize_to_string())
    write_expected(folder, expected)


def save_quantized(name: str, **settings: object) -> None:
    folder = FORM / name
    with tempfile.TemporaryDirectory() as scratch:
        model = build(networks.classifier)
        model.save(Path(scratch) / "float")
        quantizer = PostTrainingQuantization(
            static.Executor(),
            scratch,
            model_filename="float.pdmodel",
            params_filename="float.pdiparams",
            data_loader=paddle.io.DataLoader([[INPUT[0]]], feed_list=[model.source], return_list=False),
            algo="abs_max",
            quantizable_op_type=["conv2d", "depthwise_conv2d", "matmul_v2"],
            **settings,
        )
        quantizer.quantize()
        quantizer.save_quantized_model(str(folder))
    program, _, outputs = static.load_inference_model(str(folder / "model"), static.Executor())
    write_expected(folder, {"logits": static.Executor().run(program, {"x": INPUT}, outputs)[0]})


def remove_tracebacks(graph: Path) -> None:
    """They are most of a legacy file, and name the machine's own paths."""
    program = static.Program.parse_from_string(graph.read_bytes())
    for operation in program.global_block().ops:
        operation._remove_attr("op_callstack")
    graph.write_bytes(program.desc.serialize_to_string())


def main() -> None:
    paddle.enable_static()
    shutil.rmtree(FORM, ignore_errors=True)
    FORM.mkdir(parents=True)
    INPUT.astype("<f4").tofile(FIXTURES / "input.f32")
    for name in (
        "layers",
        "spatial",
        "arithmetic",
        "shapes",
        "detection",
        "recurrent",
        "picking",
        "ends_in_nms",
    ):
        save(getattr(networks, name))
    if not WRITES_JSON:
        save_as_paddle_1(networks.old_operators)
        save(networks.slim_fused)
        save_quantized("slim_split_per_channel", weight_quantize_type="channel_wise_abs_max")
        save_quantized("slim_split_per_tensor", weight_quantize_type="abs_max")
        save_quantized("slim_linear", onnx_format=True)
        for graph in [*FORM.glob("*/*.pdmodel"), *FORM.glob("*/__model__")]:
            remove_tracebacks(graph)


if __name__ == "__main__":
    main()
