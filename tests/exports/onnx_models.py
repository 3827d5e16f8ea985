"""Exports small models as users do, each into a folder with samples and onnxruntime's outputs.

    python tests/exports/onnx_models.py FOLDER [dynamo|script|int8|tf2onnx]...
    HDLGEN_MODELS=FOLDER cargo test -p hdlgen-network --test import -- --ignored

It needs torch, onnxscript, onnxruntime, tf_keras and tf2onnx. `int8` quantises what `script` wrote.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort
from onnxruntime import quantization as quant

Samples = dict[str, np.ndarray]
QUANTISED = [
    *[
        "mobilenet",
        "unet",
        "excite",
        "shufflenet",
        "densenet",
        "bilinear",
        "gelu_mlp",
        "resnet",
    ],
    "super_resolution",
]
INT8_FORMS = {
    "qdq": {"quant_format": quant.QuantFormat.QDQ, "per_channel": True},
    "qoperator": {
        "quant_format": quant.QuantFormat.QOperator,
        "per_channel": True,
        "activation_type": quant.QuantType.QUInt8,
        # With signed weights, onnxruntime's sums saturate on processors without VNNI.
        "weight_type": quant.QuantType.QUInt8,
    },
}


def session(model: Path) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model, options)


def draw(runtime: ort.InferenceSession, count: int, seed: int) -> Samples:
    random = np.random.default_rng(seed)
    shapes = {x.name: (count, *x.shape[1:]) for x in runtime.get_inputs()}
    return {
        name: random.normal(size=shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def feeds(samples: Samples, batch: int = 1) -> list[Samples]:
    starts = range(0, len(next(iter(samples.values()))), batch)
    return [
        {name: x[start : start + batch] for name, x in samples.items()}
        for start in starts
    ]


def save(stem: Path, samples: Samples) -> None:
    if len(samples) == 1:
        np.save(stem, *samples.values())
    else:
        np.savez(stem, **samples)


def model_file(root: Path, case: str) -> Path:
    (root / case).mkdir(parents=True, exist_ok=True)
    return root / case / "model.onnx"


def finish(model: Path, kind: str = "float") -> None:
    runtime = session(model)
    batch = runtime.get_inputs()[0].shape[0]
    inputs = draw(runtime, 16, seed=1)
    rows = [
        runtime.run(None, x)
        for x in feeds(inputs, batch if isinstance(batch, int) else 1)
    ]
    names = [y.name for y in runtime.get_outputs()]
    expected = {
        name: np.concatenate([row[i] for row in rows]) for i, name in enumerate(names)
    }
    save(model.with_name("input"), inputs)
    save(
        model.with_name("expected"),
        {n: y.reshape(16, -1) if y.ndim == 1 else y for n, y in expected.items()},
    )
    # The QOperator form leaves in floats what it has no operator for.
    save(model.with_name("calib"), draw(runtime, 200, seed=2))
    model.with_name("case.json").write_text(
        json.dumps({"kind": kind, "runtime": "onnxruntime"})
    )
    print(model.parent.name, flush=True)


def export_torch(root: Path, exporter: str) -> None:
    import onnx_torch
    import torch

    for index, name in enumerate(onnx_torch.MODELS):
        model, shapes = onnx_torch.build(name)
        path, names = model_file(root, f"{name}_{exporter}"), ["x", "y"][: len(shapes)]
        if exporter == "dynamo":
            # Every other model keeps a fixed batch of two.
            dynamic = [{0: "batch"}] * len(shapes) if index % 2 == 0 else None
            batch, options = 2, {"dynamic_shapes": dynamic, "verbose": False}
        else:
            dynamic = {name: {0: "batch"} for name in names}
            opset = 13 if name in QUANTISED else [11, 14, 17][index % 3]
            batch, options = (
                1,
                {"dynamo": False, "dynamic_axes": dynamic, "opset_version": opset},
            )
        example = tuple(torch.randn(batch, *shape) for shape in shapes)
        torch.onnx.export(model, example, path, input_names=names, **options)
        finish(path)


class Reader(quant.CalibrationDataReader):
    def __init__(self, samples: Samples) -> None:
        self.feeds = iter(feeds(samples))

    def get_next(self) -> Samples | None:
        return next(self.feeds, None)


def export_int8(root: Path) -> None:
    for name in QUANTISED:
        source = model_file(root, f"{name}_script")
        for form, options in INT8_FORMS.items():
            path = model_file(root, f"{name}_{form}")
            quant.quantize_static(
                source, path, Reader(draw(session(source), 32, 2)), **options
            )
            finish(path, "quantised")


def export_keras(root: Path) -> None:
    import onnx_keras
    import tensorflow as tf
    import tf2onnx

    for index, name in enumerate(onnx_keras.MODELS):
        model, shape = onnx_keras.build(name)
        path = model_file(root, f"{name}_tf2onnx")
        signature = [tf.TensorSpec((None, *shape), name="x")]
        function = tf.function(model, input_signature=signature)
        tf2onnx.convert.from_function(
            function, signature, [15, 13, 18][index % 3], output_path=path
        )
        finish(path)


def main(folder: str, *exporters: str) -> None:
    for exporter in exporters or ("dynamo", "script", "int8", "tf2onnx"):
        if exporter == "int8":
            export_int8(Path(folder))
        elif exporter == "tf2onnx":
            export_keras(Path(folder))
        else:
            export_torch(Path(folder), exporter)


if __name__ == "__main__":
    main(*sys.argv[1:])
