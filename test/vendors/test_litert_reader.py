"""Operators that qport reads but never writes, built with Google's schema and run in its interpreter."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from interpreter import invoke, load, sqnr

SHAPE = (1, 4, 6, 4)
TYPES = {"float32": 0, "float16": 1, "int32": 2, "int64": 4, "bool": 6}


class Net:
    """The input goes through a pool that changes nothing, so that qport holds it as NCHW."""

    def __init__(self):
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs = [self.tensor("float32", SHAPE)]
        window = dict(strideW=1, strideH=1, filterWidth=1, filterHeight=1)
        self.x = self.op("MAX_POOL_2D", Index(0), options="Pool2D", **window)

    def tensor(self, dtype, shape=(), values=None):
        tensor = schema.TensorT()
        tensor.type, tensor.shape, tensor.name = TYPES[dtype], list(shape), f"t{len(self.graph.tensors)}"
        if values is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = np.frombuffer(values.tobytes(), "u1")
        self.graph.tensors.append(tensor)
        return Index(len(self.graph.tensors) - 1)

    def operand(self, given):
        if isinstance(given, Index):
            return given
        values = np.asarray(given)
        values = values.astype({"float64": "f4", "int64": "i4"}.get(values.dtype.name, values.dtype))
        return self.tensor(values.dtype.name, values.shape, values)

    def op(self, name, *operands, options=None, gives="float32", results=1, **fields):
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if name == "BROADCAST_TO" else 1
        operator.opcodeIndex = len(self.model.operatorCodes)
        self.model.operatorCodes.append(code)
        operator.inputs = [self.operand(given) for given in operands]
        operator.outputs = [self.tensor(gives) for _ in range(results)]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")()
            for field, value in fields.items():
                assert hasattr(operator.builtinOptions, field)
                setattr(operator.builtinOptions, field, value)
        self.graph.operators.append(operator)
        return operator.outputs[0] if results == 1 else operator.outputs

    def save(self, path, outputs):
        self.graph.outputs = outputs if isinstance(outputs, list) else [outputs]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        path.write_bytes(builder.Output())


class Index(int):
    """A tensor's number, as opposed to a constant."""


def weights(*shape):
    return np.random.default_rng(2).normal(size=shape)


def strided(n, begin, end, steps, x=None, gives="float32", **masks):
    return n.op("STRIDED_SLICE", x or n.x, begin, end, steps, options="StridedSlice", gives=gives, **masks)


def flattened_by_its_own_shape(n):
    shape = n.op("SHAPE", n.x, options="Shape", outType=2, gives="int32")
    batch = strided(n, [0], [1], [1], shape, "int32", shrinkAxisMask=1)
    return n.op("RESHAPE", n.x, n.op("PACK", batch, -1, options="Pack", valuesCount=2, gives="int32"))


def dilated_the_old_way(n):
    spread = n.op("SPACE_TO_BATCH_ND", n.x, [2, 2], [[2, 2], [2, 2]])
    window = dict(options="Conv2D", padding=1, strideW=1, strideH=1)
    convolved = n.op("CONV_2D", spread, weights(3, 3, 3, 4), weights(3), **window)
    return n.op("BATCH_TO_SPACE_ND", convolved, [2, 2], [[0, 1], [1, 0]])


def masks(n):
    above, same = n.op("GREATER", n.x, 0.2, gives="bool"), n.op("NOT_EQUAL", n.x, n.x, gives="bool")
    below = n.op("LOGICAL_NOT", n.op("GREATER_EQUAL", n.x, -0.3, gives="bool"), gives="bool")
    either = n.op("LOGICAL_OR", n.op("LOGICAL_AND", above, same, gives="bool"), below, gives="bool")
    return [n.op("SELECT", either, n.x, n.op("ZEROS_LIKE", n.x)), n.op("CAST", above)]


def whole_numbers(n):
    cells = n.op("CAST", n.op("MUL", n.x, 9.0, options="Mul"), gives="int32")
    return [n.op(name, cells, -4, gives="int32") for name in ("FLOOR_DIV", "FLOOR_MOD")]


CASES = {
    "flatten": flattened_by_its_own_shape,
    "dilation": dilated_the_old_way,
    "masks": masks,
    "whole numbers": whole_numbers,
    "float16": lambda n: n.op("PRELU", n.x, n.op("DEQUANTIZE", weights(1, 1, 4).astype("f2"))),
    "backwards": lambda n: strided(n, [0, -1, 0, 1], [1, 0, 0, 3], [1, -2, 2, 1], endMask=4),
    "ellipsis": lambda n: strided(
        n, [0, 0, -1], [0, 0, 0], [1, 1, 1], ellipsisMask=1, newAxisMask=2, shrinkAxisMask=4
    ),
    "split": lambda n: n.op("SPLIT", 3, n.x, options="Split", numSplits=2, results=2),
    "uneven split": lambda n: n.op("SPLIT_V", n.x, [1, -1, 2], 2, options="SplitV", numSplits=3, results=3),
    "unpack": lambda n: n.op("UNPACK", n.x, options="Unpack", num=4, axis=1, results=4),
    "pack": lambda n: n.op("PACK", n.x, n.op("SQUARE", n.x), options="Pack", valuesCount=2, axis=-2),
    "squeeze": lambda n: n.op("EXPAND_DIMS", n.op("SQUEEZE", n.x, options="Squeeze", squeezeDims=[0]), -1),
    "old reshape": lambda n: n.op("RESHAPE", n.x, options="Reshape", newShape=[-1, 8]),
    "reverse": lambda n: n.op("REVERSE_V2", n.x, [2]),
    "mirror": lambda n: n.op(
        "MIRROR_PAD", n.x, [[0, 0], [1, 2], [3, 0], [0, 1]], options="MirrorPad", mode=1
    ),
    "broadcast": lambda n: n.op(
        "ADD_N", n.op("BROADCAST_TO", n.x, [2, 4, 6, 4]), n.op("FILL", [2, 4, 6, 4], 0.5)
    ),
    "rsqrt": lambda n: n.op("RSQRT", n.op("SQUARED_DIFFERENCE", n.x, weights(6, 1))),
    "mean": lambda n: n.op("MEAN", n.x, [-2, 1], options="Reducer"),
    "arg min": lambda n: n.op("ARG_MIN", n.x, 2, options="ArgMin", outputType=2, gives="int32"),
    "top k": lambda n: n.op("TOPK_V2", n.x, 2, results=2)[0],
    "beta": lambda n: n.op("SOFTMAX", n.x, options="Softmax", beta=2.5),
    "l2": lambda n: n.op("L2_NORMALIZATION", n.x, options="L2Norm"),
    "lrn": lambda n: n.op(
        "LOCAL_RESPONSE_NORMALIZATION",
        n.x,
        options="LocalResponseNormalization",
        radius=1,
        bias=2,
        alpha=0.5,
        beta=0.7,
    ),
    "dense": lambda n: n.op(
        "FULLY_CONNECTED", n.x, weights(5, 4), Index(-1), options="FullyConnected", keepNumDims=True
    ),
    "product": lambda n: n.op("BATCH_MATMUL", n.x, n.x, options="BatchMatMul", adjX=True),
}


@pytest.mark.parametrize("case", CASES)
def test_qport_reads_it_as_the_interpreter_does(qport, tmp_path, case):
    net, model = Net(), tmp_path / "model.tflite"
    outputs = CASES[case](net)
    if case == "top k":
        net.graph.tensors[-1].type = TYPES["int32"]
    net.save(model, outputs)
    sample = np.random.default_rng(1).uniform(-1, 1, SHAPE).astype("f4")
    np.save(tmp_path / "x.npy", sample)
    qport("run", model, "--input", tmp_path / "x.npy", "-o", tmp_path / "out")
    for index, expected in enumerate(invoke(load(model, "optimized"), [sample])):
        assert sqnr(expected, np.load(tmp_path / f"out/output_{index}.npy")) > 100
