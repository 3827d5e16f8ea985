"""Writes each model as .keras and .h5, from Keras 3 and Keras 2, with what Keras computes for it.

python tests/exports/keras_cases.py FOLDER [PATTERN ...]
HDLGEN_MODELS=FOLDER cargo test -p hdlgen-network --test formats -- --ignored
"""

import fnmatch
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import keras
import keras_layers  # noqa: F401
import keras_models
import numpy as np
import tensorflow as tf
import tf_keras

Tensors = dict[str, np.ndarray]
SAMPLES = 8
OPEN_LENGTH = 11
# Keras 2 miswires a layer that two models share, and Keras 3 fails on the other.
NO_H5 = ["keras2_transfer", "keras3_rare_layers"]
CALIBRATION_SAMPLES = 64


def chosen(names: Iterable[str]) -> list[str]:
    patterns = sys.argv[2:] or ["*"]
    return [
        name
        for name in names
        if any(fnmatch.fnmatch(name, wanted) for wanted in patterns)
    ]


def draw(shapes: dict[str, Any], count: int, seed: int) -> Tensors:
    random = np.random.default_rng(seed)

    def tensor(shape: Any) -> np.ndarray:
        sizes = [OPEN_LENGTH if size in (None, -1) else size for size in shape[1:]]
        return random.uniform(-2, 2.5, (count, *sizes)).astype("float32")

    return {name: tensor(shape) for name, shape in shapes.items()}


def write_case(name: str, kind: str, **files: Tensors) -> Path:
    folder = Path(sys.argv[1]) / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "case.json").write_text(json.dumps({"kind": kind}))
    for stem, tensors in files.items():
        if len(tensors) == 1:
            np.save(folder / stem, *tensors.values())
        else:
            np.savez_compressed(folder / stem, **tensors)  # type: ignore[arg-type]
    return folder


def export(name: str, library: Any) -> None:
    model = keras_models.build(name.split("_", 1)[1], library)
    shapes = {
        tensor.name.removesuffix("_input"): tensor.shape for tensor in model.inputs
    }
    inputs = draw(shapes, SAMPLES, 1)
    values = list(inputs.values())
    # Only the compiled kernels take channels first on a CPU.
    call = tf.function(model, jit_compile=True) if "channels_first" in name else model
    results = tf.nest.flatten(
        call(values if len(values) > 1 else values[0], training=False)
    )
    # A layer that yields several of the outputs gives its name to the first.
    layers = [tensor._keras_history[0].name for tensor in model.outputs]
    names = [
        f"{layer}:{i}" if layer in layers[:i] else layer
        for i, layer in enumerate(layers)
    ]
    expected = {
        name: result.numpy() for name, result in zip(names, results, strict=True)
    }
    calib = draw(shapes, CALIBRATION_SAMPLES, 2)
    folder = write_case(name, "float", input=inputs, expected=expected, calib=calib)
    model.save(folder / "model.keras")
    if name not in NO_H5:
        model.save(folder / "model.h5")


def main() -> None:
    for prefix, library in [("keras3", keras), ("keras2", tf_keras)]:
        for name in chosen(f"{prefix}_{model}" for model in keras_models.MODELS):
            try:
                export(name, library)
            except Exception as error:  # noqa: BLE001
                print(f"{name}: not exported: {str(error)[-300:]}")


if __name__ == "__main__":
    main()
