"""The tiny networks from which make_fixtures.py makes models. Each gives its outputs by a label."""

from typing import Any

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor
from paddle.base.layer_helper import LayerHelper

Outputs = dict[str, Tensor]


def random_values(*shape: int, low: float = -1, high: float = 1) -> paddle.ParamAttr:
    values = np.random.uniform(low, high, shape).astype("float32")
    return paddle.ParamAttr(initializer=paddle.nn.initializer.Assign(values))


def weight(*shape: int, low: float = -1, high: float = 1) -> Tensor:
    return paddle.create_parameter(list(shape), "float32", attr=random_values(*shape, low=low, high=high))


def batch_norm(x: Tensor, channels: int, data_format: str = "NCHW") -> Tensor:
    statistics = weight(channels), weight(channels, low=0.5)
    return F.batch_norm(x, *statistics, weight(channels), weight(channels), data_format=data_format)


def legacy(operator: str, inputs: Outputs, results: str = "Out", **attributes: Any) -> Tensor:
    """An operator that Paddle still runs but whose Python function is gone. Gives its first result."""
    helper = LayerHelper(operator)
    outputs = {slot: helper.create_variable_for_type_inference("float32") for slot in results.split()}
    helper.append_op(type=operator, inputs=inputs, outputs=outputs, attrs=attributes)
    return outputs[results.split()[0]]


def layers(x: Tensor) -> Outputs:
    nhwc = x.transpose([0, 2, 3, 1])
    rows = x.reshape([0, 4, -1])
    return {
        "conv": F.relu(batch_norm(F.conv2d(x, weight(3, 4, 3, 3), weight(3), stride=2, padding=1), 3)),
        "conv_uneven_pads": F.conv2d(x, weight(2, 4, 3, 2), stride=[2, 1], padding=[0, 1, 2, 0]),
        "conv_same": F.conv2d(x, weight(2, 2, 3, 3), stride=2, padding="SAME", groups=2),
        "conv_dilated": F.conv2d(x, weight(2, 4, 2, 2), dilation=[2, 3], padding="VALID"),
        "conv_depthwise": F.conv2d(x, weight(4, 1, 3, 3), groups=4),
        "conv_nhwc": batch_norm(F.conv2d(nhwc, weight(2, 4, 3, 3), weight(2), data_format="NHWC"), 2, "NHWC"),
        "conv_1d": F.conv1d(rows, weight(2, 4, 3), stride=3, padding=1),
        "deconv": F.conv2d_transpose(x, weight(4, 1, 3, 3), stride=2, padding=1, output_padding=1, groups=2),
        "deconv_sized": F.conv2d_transpose(x, weight(4, 1, 3, 3), stride=2, output_size=[14, 15]),
        "deconv_same": F.conv2d_transpose(x, weight(4, 1, 3, 3), stride=2, padding="SAME"),
        "deconv_depthwise": F.conv2d_transpose(x, weight(4, 1, 2, 2), weight(4), groups=4),
        "linear": F.linear(x.flatten(1), weight(168, 3), weight(3)),
        "matmul_transposed": paddle.matmul(rows, rows, transpose_y=True),
        "bmm": paddle.bmm(rows, weight(1, 42, 2)),
        "layer_norm": F.layer_norm(x, [6, 7], weight(42), weight(42)),
        "group_norm": paddle.nn.GroupNorm(2, 4, weight_attr=random_values(4), bias_attr=random_values(4))(x),
        "instance_norm": F.instance_norm(x, weight=weight(4), bias=weight(4)),
        "prelu": F.prelu(x, weight(4)),
    }


def spatial(x: Tensor) -> Outputs:
    even = x[:, :, :4, :6]
    x = x[:, :2]
    return {
        "max_pool": F.max_pool2d(x, 3, 2, padding=1),
        "max_pool_ceil": F.max_pool2d(x, 3, 2, ceil_mode=True),
        "avg_pool_ceil": F.avg_pool2d(x, 2, 2, ceil_mode=True),
        "avg_pool_padding_counts": F.avg_pool2d(x, 3, 2, padding=1, exclusive=False, ceil_mode=True),
        "avg_pool_same_padding_counts": F.avg_pool2d(x, 3, 2, padding="SAME", exclusive=False),
        "avg_pool_nhwc": F.avg_pool2d(x, 2, data_format="NHWC"),
        "adaptive_avg": F.adaptive_avg_pool2d(x, [4, 3]),
        "adaptive_max": F.adaptive_max_pool2d(x, 2),
        "bilinear_centred": F.interpolate(x, scale_factor=1.5, mode="bilinear"),
        "bilinear_corners": F.interpolate(x, [8, 5], mode="bilinear", align_corners=True),
        "bilinear_uncentred": F.interpolate(x, [8, 5], mode="bilinear", align_mode=1),
        "bilinear_computed_size": F.interpolate(x, paddle.shape(even)[2:], mode="bilinear"),
        "nearest": F.interpolate(x, scale_factor=[2, 1.5]),
        "pixel_shuffle": F.pixel_shuffle(even, 2),
        "pixel_unshuffle": F.pixel_unshuffle(even, 2),
        "channel_shuffle": F.channel_shuffle(paddle.concat([even, even[:, :2] * 2], 1), 2),
        "pad_constant": F.pad(x, [1, 0, 0, 2], value=0.5),
        "pad_reflect": F.pad(x, [1, 2, 2, 0], mode="reflect"),
        "pad_replicate": F.pad(x, [0, 2, 1, 0], mode="replicate"),
        "pad_circular": F.pad(x, [1, 0, 0, 1], mode="circular"),
        "pad_all_axes": F.pad(x, [0, 0, 1, 0, 0, 0, 0, 1]),
    }


def arithmetic(x: Tensor) -> Outputs:
    x = x[0, :2, :3, :4] * 4
    y = weight(3, 1, low=0.5, high=2)
    positive = x.abs() + 0.5
    functions = "relu6 hardswish hardsigmoid hardtanh leaky_relu elu selu celu gelu silu swish mish"
    more_functions = "softplus log_sigmoid sigmoid softmax log_softmax tanh normalize"
    methods = "exp log sqrt rsqrt reciprocal square floor ceil sign sin cos erf"
    return {
        **{name: getattr(F, name)(x) for name in f"{functions} {more_functions}".split()},
        **{name: getattr(paddle, name)(positive) for name in methods.split()},
        **{name: getattr(paddle, name)(x, y) for name in "subtract divide maximum minimum remainder".split()},
        **{name: getattr(paddle, name)(x, [0, -1]) for name in "mean sum max min prod".split()},
        "gelu_tanh": F.gelu(x, approximate=True),
        "softplus_steep": F.softplus(x, beta=2),
        "clip": paddle.clip(x, min=-1),
        "powers": positive**y + positive**1.5,
        "scale_after_bias": paddle.scale(x, 3, 1, bias_after_scale=False),
        "dropout": F.dropout(x, 0.25, training=False, mode="downscale_in_infer"),
        "add_n": paddle.add_n([x, positive, x]),
        "where": paddle.where(paddle.logical_and(x > y, paddle.logical_not(x >= 3)), x, -positive),
        "truth": paddle.logical_or(x < -2, x.floor() != 1).astype("float32"),
        "mean_of_all": x.mean(),
        "sum_kept": x.sum(1, keepdim=True),
        "argmax": x.argmax(1),
        "argmin_of_all": x.argmin(),
    }


def shapes(x: Tensor) -> Outputs:
    x = x[:, :, :3, :4]
    batch, width = paddle.shape(x)[0], paddle.shape(x)[3]
    first, rest = paddle.split(x, [1, -1], axis=1)
    rows, columns = paddle.meshgrid(paddle.arange(3, dtype="float32"), paddle.arange(width).astype("float32"))
    return {
        "computed_reshape": x.reshape([batch, width // 2, -1]),
        "split": paddle.concat([rest, first], axis=-3),
        "split_evenly": paddle.split(x, 2, axis=3)[1],
        "stack": paddle.stack(paddle.unstack(x, 2)[::-1], -1),
        "unbind": paddle.unbind(x, 1)[2],
        "squeeze": x.unsqueeze([0, 3]).squeeze([0, 2]),
        "last_index": x[:, -1, 1:],
        "strided": x[:, ::2, :, ::-1],
        "gather": paddle.gather(x, paddle.assign(np.array([2, 0])), axis=2),
        "index_select": paddle.index_select(x, paddle.assign(np.array([3, 3, 1])), axis=1),
        "tile": paddle.tile(first, [2, 1]),
        "expand": first.expand([2, -1, 2, -1, -1]),
        "expand_as": first.expand_as(rest),
        "roll": paddle.roll(x, [1, -1], [2, 3]),
        "flip": paddle.flip(x, [1, 3]),
        "grid": x + rows * paddle.linspace(0, 1, 4) + columns,
        "filled": x * paddle.full([batch, 1, 1, width], 2.5) + paddle.ones_like(x),
        "set_value": paddle.static.setitem(x * 1, (slice(None), slice(1, 3), 0), 7.0),
        "set_value_from_tensor": paddle.static.setitem(x * 2, (slice(None), slice(0, 1)), first),
    }


def detection(x: Tensor) -> Outputs:
    ops = paddle.vision.ops
    size = paddle.assign(np.array([[90, 120]], "int32"))
    head = F.conv2d(x, weight(16, 4, 2, 2), stride=2)
    boxes, scores = ops.yolo_box(head[:, 2:], size, [10, 13, 33, 23], 2, 0.3, 16, scale_x_y=1.1)
    iou_boxes, iou_scores = ops.yolo_box(head, size, [10, 13, 33, 23], 2, 0.3, 16, False, iou_aware=True)
    priors, variances = ops.prior_box(head, x, [2.0], [4.0], [2.0], flip=True, clip=True)
    reordered, _ = ops.prior_box(head, x, [2.0], [4.0], [3.0], steps=[2, 3], min_max_aspect_ratios_order=True)
    flat_priors, changes = priors.reshape([-1, 4]), head.reshape([1, -1, 4])
    return {
        "yolo_boxes": boxes,
        "yolo_scores": scores,
        "yolo_iou_boxes": iou_boxes,
        "yolo_iou_scores": iou_scores,
        "priors_reordered": reordered,
        "decoded": ops.box_coder(flat_priors, variances.reshape([-1, 4]), changes, "decode_center_size"),
        "decoded_pixels": ops.box_coder(
            flat_priors, [0.1, 0.1, 0.2, 0.2], changes, "decode_center_size", False
        ),
    }


def recurrent(x: Tensor) -> Outputs:
    rows = x.reshape([2, 12, 7])[:, :5]
    lstm, (last_state, last_cell) = paddle.nn.LSTM(7, 3, num_layers=2, direction="bidirect")(rows)
    gru, gru_state = paddle.nn.GRU(7, 5, direction="bidirect")(rows)
    plain, _ = paddle.nn.SimpleRNN(7, 2, time_major=True)(rows, rows[:1, :, :2])
    return {
        "lstm": lstm,
        "lstm_last_state": last_state,
        "lstm_last_cell": last_cell,
        "gru": gru,
        "gru_last_state": gru_state,
        "plain_with_first_state": plain,
    }


def picking(x: Tensor) -> Outputs:
    values, indices = paddle.topk(x, 3, axis=2)
    grid = x.reshape([1, 12, 7, 2]) * 1.5
    return {
        "largest": values,
        "smallest": paddle.topk(x, 2, largest=False)[0],
        "take_along_axis": paddle.take_along_axis(x * x, indices, 2, broadcast=False),
        "gather_nd": paddle.gather_nd(x[0].transpose([1, 2, 0]), indices[:, :, :, :2]),
        "grid_zeros": F.grid_sample(x, grid, align_corners=False),
        "grid_border": F.grid_sample(x, grid, "nearest", "border"),
        "grid_reflection": F.grid_sample(x, grid, padding_mode="reflection"),
        "einsum": paddle.einsum("nchw,ncvw->nhv", x, x * x),
    }


def ends_in_nms(x: Tensor) -> Outputs:
    boxes = F.sigmoid(x).reshape([1, -1, 4])
    kept, _, _ = paddle.vision.ops.matrix_nms(boxes, boxes.transpose([0, 2, 1]), 0.1, 0.1, 10, 10)
    return {"kept": kept}


def old_operators(x: Tensor) -> Outputs:
    """As Paddle 1 and early Paddle 2 wrote them."""
    source = {"X": x}
    return {
        "fused_relu": F.relu(F.conv2d(x, weight(2, 4, 3, 3))),
        "add_at_axis": legacy("elementwise_add", {"X": x, "Y": weight(4)}, axis=1),
        "sub_from_smaller": legacy("elementwise_sub", {"X": weight(4, 6), "Y": x}, axis=1),
        "mul": legacy("mul", {"X": x, "Y": weight(42, 3)}, x_num_col_dims=2),
        "matmul": legacy("matmul", {"X": x, "Y": weight(2, 7)}, transpose_Y=True, alpha=0.5),
        "fc": legacy("fc", {"Input": x, "W": weight(168, 3), "Bias": weight(3)}, activation_type="relu"),
        "flatten2": legacy("flatten2", source, "Out XShape", axis=2),
        "expand": legacy("expand", source, expand_times=[1, 1, 1, 2]),
        "affine_channel": legacy(
            "affine_channel", {"X": x, "Scale": weight(4), "Bias": weight(4)}, data_layout="NCHW"
        ),
        "lrn": legacy("lrn", source, "Out MidOut", n=3, alpha=0.5),
        "norm": legacy("norm", source, "Out Norm", axis=1),
        "shuffle_channel": legacy("shuffle_channel", source, group=2),
        "global_pool": legacy("pool2d", source, pooling_type="max", ksize=[1, 1], global_pooling=True),
        "nearest_corners": legacy("nearest_interp_v2", source, out_h=4, out_w=9, interp_method="nearest"),
        "bilinear": legacy("bilinear_interp", source, scale=1.5, align_corners=False, align_mode=0),
    }


def classifier(x: Tensor) -> Outputs:
    """What PaddleSlim quantizes."""
    x = F.relu(F.conv2d(x, weight(8, 4, 3, 3), weight(8), padding=1))
    x = F.relu(F.conv2d(x, weight(8, 1, 3, 3), stride=2, groups=8))
    return {"logits": F.linear(x.flatten(1), weight(48, 10), weight(10))}


def slim_fused(x: Tensor) -> Outputs:
    def activation(tensor: Tensor, threshold: float) -> Tensor:
        operands = {"X": tensor, "InScale": weight(1, low=threshold, high=threshold)}
        return legacy(
            "fake_quantize_dequantize_moving_average_abs_max", operands, "Out OutScale", is_test=True
        )

    def per_channel(tensor: Tensor, axis: int) -> Tensor:
        return legacy(
            "fake_channel_wise_quantize_dequantize_abs_max", {"X": tensor}, "Out OutScale", quant_axis=axis
        )

    per_tensor = legacy("fake_quantize_dequantize_abs_max", {"X": weight(8, 1, 3, 3)}, "Out OutScale")
    x = F.relu(batch_norm(F.conv2d(activation(x, 1), per_channel(weight(8, 4, 3, 3), 0), padding=1), 8))
    x = F.relu(F.conv2d(activation(x, 4), per_tensor, stride=2, groups=8))
    return {"logits": F.linear(activation(x, 6).flatten(1), per_channel(weight(48, 10), 1), weight(10))}
