"""Other quantizers, each at the most accurate setting that we found. They read and write ONNX files."""

from pathlib import Path

import nncf
import numpy as np
import onnx
from onnxruntime import quantization


def feeds(model: Path, samples: np.ndarray) -> list[dict[str, np.ndarray]]:
    port = onnx.load(model).graph.input[0].name
    return [{port: sample[np.newaxis]} for sample in samples]


class Reader(quantization.CalibrationDataReader):
    def __init__(self, all_feeds: list[dict[str, np.ndarray]]) -> None:
        self.feeds = iter(all_feeds)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def by_onnx_runtime(model: Path, samples: np.ndarray, result: Path) -> None:
    quantization.quantize_static(
        model,
        result,
        Reader(feeds(model, samples)),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        calibrate_method=quantization.CalibrationMethod.Percentile,
    )


def by_nncf(model: Path, samples: np.ndarray, result: Path) -> None:
    quantized = nncf.quantize(
        onnx.load(model),
        nncf.Dataset(feeds(model, samples)),
        preset=nncf.QuantizationPreset.MIXED,
        fast_bias_correction=False,
        subset_size=len(samples),
    )
    onnx.save(quantized, result)


QUANTIZERS = {"ONNX Runtime": by_onnx_runtime, "NNCF": by_nncf}
