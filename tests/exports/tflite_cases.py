"""Converts each model to TFLite, and writes it with what LiteRT's reference kernels compute.

    python tests/exports/tflite_cases.py FOLDER [PATTERN ...]
    HDLGEN_MODELS=FOLDER cargo test -p hdlgen-network --test formats -- --ignored

A case is named after its conversion and its model, such as `int8_unet`.
"""

import contextlib
import io
from collections.abc import Callable
from typing import Any

import flatbuffers
import keras
import keras_models
import numpy as np
import tensorflow as tf
import tf_keras
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from keras_cases import CALIBRATION_SAMPLES, SAMPLES, Tensors, chosen, draw, write_case

RANDOM = np.random.default_rng(1)
MATRICES = RANDOM.uniform(-1, 1, (2, 4, 4)).astype("float32")
PADS = [[0, 0], [2, 1], [0, 2], [0, 0]]


def layouts(x: Any) -> list[Any]:
    return [
        tf.pad(x, PADS, constant_values=0.7),
        tf.pad(x, PADS, "REFLECT"),
        tf.pad(x, PADS, "SYMMETRIC"),
        tf.tile(x, [1, 2, 1, 2]),
        tf.gather(x, [[3, 0], [1, 1]], axis=2),
        tf.slice(x, [0, 1, 2, 0], [1, 2, -1, 3]),
        x[:, ::-1, 4:0:-2, 1],
        tf.reverse(x, [2]),
        *tf.split(x, [1, -1], axis=3),
        tf.stack(tf.unstack(x, axis=1)[::-2], axis=2),
        tf.nn.depth_to_space(x, 2),
        tf.nn.space_to_depth(x, 2),
        tf.compat.v1.image.resize_nearest_neighbor(x, (7, 4), align_corners=True),
        tf.compat.v1.image.resize_nearest_neighbor(x, (5, 9)),
        tf.image.resize(x, (3, 10), "nearest"),
    ]


def arithmetic(x: Any) -> list[Any]:
    y = tf.transpose(x, [0, 3, 2, 1]) * 0.7
    return [
        tf.math.squared_difference(x, y),
        tf.math.squared_difference(x, MATRICES[0, 0]),
        tf.nn.relu6(x - y),
        MATRICES[0, 1] - x,
        x * MATRICES[0, 2],
        tf.minimum(x, MATRICES[0, 3]),
        tf.reduce_sum(x, [1, 3]),
        tf.reduce_mean(x, [2]),
        tf.reduce_min(x, [3]),
        tf.matmul(x, MATRICES[1]),
        tf.matmul(MATRICES[1], tf.transpose(x, [0, 2, 1, 3])),
        tf.clip_by_value(x, -1, 1),
        tf.abs(x),
        tf.math.rsqrt(tf.abs(x) + 0.5),
        tf.math.log(tf.abs(y) + 0.5),
        tf.nn.gelu(x, approximate=True),
        tf.argmin(x, 2),
        tf.argmax(x, 3),
        *tf.math.top_k(x, 2),
    ]


def interpolation(x: Any) -> list[Any]:
    resize = tf.compat.v1.image.resize_bilinear
    return [
        resize(x, (7, 4), align_corners=True),
        resize(x, (8, 9)),
        tf.image.resize(x, (8, 12)),
    ]


def functions(x: Any) -> list[Any]:
    positive = tf.abs(x) + 0.5
    return [
        *(
            function(x)
            for function in [tf.math.ceil, tf.floor, tf.round, tf.sin, tf.cos]
        ),
        tf.sqrt(positive),
        tf.square(x),
        tf.pow(positive, 1.5),
        tf.clip_by_value(x, 0, 1),
        tf.where(x < 0.5, x, -1.0),
        tf.cast(x > 0.25, tf.float32),
        tf.broadcast_to(x[:, :1], (1, 3, 6, 4)),
    ]


def norms(x: Any) -> list[Any]:
    return [tf.math.l2_normalize(x, -1), tf.add_n([x, tf.abs(x), tf.tanh(x)])]


# Operators that no Keras layer yields, each on an input of 1 x 4 x 6 x 4.
FUNCTIONS: dict[str, Callable[[Any], list[Any]]] = {
    function.__name__: function
    for function in [layouts, arithmetic, interpolation, functions, norms]
}
RECURRENT = ["lstm", "gru", "recurrent", "long_memory"]
# The converter takes none of these but the last, which hdlgen takes only in float.
LEFT_OUT = ["labels", "decoder", "distributed", "rare_layers", "norms"]
FORWARD = [
    name
    for name in [*keras_models.MODELS, *FUNCTIONS]
    if name not in RECURRENT + LEFT_OUT
]
INTEGER_PORTS = ["int8", "uint8", "ties", "near", "swapped", "legacy", "older"]
INTEGER = [*INTEGER_PORTS, "floatio", "int16"]
CASES = [
    *(f"{kind}_{name}" for kind in ["float", "int8"] for name in FORWARD),
    *(
        f"ties_{name}"
        for name in ["mlp", "convolutions", "merges", "activations", "arithmetic"]
    ),
    *(
        f"near_{name}"
        for name in ["convolutions", "merges", "activations", "arithmetic"]
    ),
    *(f"legacy_{name}" for name in ["mlp", "mobilenet_v3", "unet"]),
    *(
        f"{kind}_{name}"
        for kind in ["uint8", "floatio", "half"]
        for name in ["mlp", "unet"]
    ),
    *(f"{kind}_{name}" for kind in ["fixed", "fused"] for name in RECURRENT),
    "float_norms",
    "swapped_arithmetic",
    "flex_lstm",
    "flex_gru",
    "older_lstm",
    "dynamic_wide",
    "int16_mlp",
]


def converter_for(kind: str, name: str) -> tuple[Any, dict[str, Any]]:
    """`fixed` has a batch of one, as have `fused` and `older`, which are from Keras 2."""
    if name in FUNCTIONS:
        module = tf.Module()
        module.run = tf.function(FUNCTIONS[name], autograph=False)
        traced = module.run.get_concrete_function(tf.TensorSpec((1, 4, 6, 4), name="x"))
        converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], module)
        return converter, {"x": (1, 4, 6, 4)}
    library = tf_keras if kind in ["fused", "older"] else keras
    if name == "wide":
        # The converter leaves smaller weights as floats.
        model = keras.Sequential([keras.Input((40,)), keras.layers.Dense(30, "relu")])
    else:
        model = keras_models.build(name, library)
    if kind in ["fixed", "fused", "older"]:
        x = library.Input(model.inputs[0].shape[1:], batch_size=1, name="x")
        model = library.Model(x, model(x))
    shapes = {tensor.name: tensor.shape for tensor in model.inputs}
    return tf.lite.TFLiteConverter.from_keras_model(model), shapes


def provoke_ties(model: Any, common: float = 1.0) -> None:
    """With scales in simple ratios, many results lie halfway between two codes.

    With a `common` factor they nearly do, and it shows whether a kernel divides in float32.
    """
    graph, random = model.subgraphs[0], np.random.default_rng(6)
    changed: dict[bytes, np.ndarray] = {}
    for tensor in graph.tensors:
        if tensor.quantization and (old := tensor.quantization.scale) is not None:
            new = 2 ** np.round(np.log2(old))
            if common != 1 and (new != old).any():
                is_computed = model.buffers[tensor.buffer].data is None
                new *= random.choice([1, 0.75, 1.25, 1.5]) * (
                    common if is_computed else 1
                )
            tensor.quantization.scale = changed.setdefault(old.tobytes(), new)
    for operator in graph.operators:
        grids = [
            graph.tensors[index].quantization for index in operator.inputs if index >= 0
        ]
        scaled = [grid for grid in grids if grid and grid.scale is not None]
        if (
            len(scaled) == 3
            and graph.tensors[operator.inputs[-1]].type == schema.TensorType.INT32
        ):
            scaled[2].scale = scaled[0].scale * scaled[1].scale


def swap_operators(model: Any) -> None:
    """For operators that older converters wrote, and this one does not."""
    provoke_ties(model, 1.0076)
    kinds = schema.BuiltinOperator
    swaps = {kinds.MUL: kinds.PRELU, kinds.RELU_N1_TO_1: kinds.RELU_0_TO_1}
    for code in model.operatorCodes:
        if code.builtinCode in swaps:
            code.builtinCode, code.version = swaps[code.builtinCode], 1
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)


def make_unsigned(model: Any) -> None:
    """Every tensor becomes uint8, as TensorFlow 1 wrote them."""
    shifted = set()
    for tensor in model.subgraphs[0].tensors:
        if tensor.type == schema.TensorType.INT8:
            tensor.type = schema.TensorType.UINT8
            tensor.quantization.zeroPoint = tensor.quantization.zeroPoint + 128
            shifted.add(tensor.buffer)
    for buffer in (model.buffers[index] for index in shifted):
        if buffer.data is not None:
            buffer.data = buffer.data ^ 0x80


EDITS: dict[str, Callable[[Any], None]] = {
    "ties": provoke_ties,
    "near": lambda model: provoke_ties(model, 1.0076),
    "swapped": swap_operators,
    "legacy": make_unsigned,
}


def convert(kind: str, name: str) -> bytes:
    converter, shapes = converter_for(kind, name)
    if kind in [*INTEGER, "half", "dynamic"]:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind == "half":
        converter.target_spec.supported_types = [tf.float16]
    if kind == "int16":
        wide = (
            tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        )
        converter.target_spec.supported_ops = [wide]
    if kind == "flex":
        sets = tf.lite.OpsSet
        converter.target_spec.supported_ops = [sets.TFLITE_BUILTINS, sets.SELECT_TF_OPS]
        converter._experimental_lower_tensor_list_ops = False
    converter._experimental_disable_per_channel = kind == "legacy"
    if kind in INTEGER:
        samples = [draw(shapes, 1, seed) for seed in range(CALIBRATION_SAMPLES)]
        converter.representative_dataset = lambda: (
            sample if len(sample) > 1 else list(sample.values()) for sample in samples
        )
    if kind in INTEGER_PORTS:
        ports = tf.uint8 if kind == "uint8" else tf.int8
        converter.inference_input_type = converter.inference_output_type = ports
    with contextlib.redirect_stdout(io.StringIO()):
        model = schema.ModelT.InitFromPackedBuf(converter.convert(), 0)
    if kind in EDITS:
        EDITS[kind](model)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def interpreter(model: bytes) -> Any:
    kernels = OpResolverType.BUILTIN_REF
    return Interpreter(model_content=model, experimental_op_resolver_type=kernels)


def export(case: str) -> None:
    kind, name = case.split("_", 1)
    model = convert(kind, name)
    if kind == "flex":
        # LiteRT cannot run TensorFlow's own operators, so Keras is the reference.
        twin = keras_models.build(name, keras)
        drawn = draw({"x": twin.inputs[0].shape}, SAMPLES, 100)
        results = {"y": twin(drawn["x"]).numpy()}
        folder = write_case(case, "float", input=drawn, expected=results, calib=drawn)
        (folder / "model.tflite").write_bytes(model)
        return
    details = interpreter(model).get_signature_runner().get_input_details()
    shapes = {name: detail["shape_signature"] for name, detail in details.items()}
    is_integer = kind in INTEGER
    inputs = draw(shapes, 4 * SAMPLES if is_integer else SAMPLES, 100)
    for name, detail in details.items():
        if detail["dtype"] != np.float32:
            codes = np.iinfo(detail["dtype"])
            values = RANDOM.integers(codes.min, codes.max + 1, inputs[name].shape)
            inputs[name] = values.astype(detail["dtype"])
    runs = []
    for sample in zip(*inputs.values(), strict=True):
        # A new interpreter each time, since an LSTM keeps its state.
        run = interpreter(model).get_signature_runner()
        runs.append(
            run(**{name: x[None] for name, x in zip(inputs, sample, strict=True)})
        )
    expected: Tensors = {
        name: np.concatenate([run[name] for run in runs]) for name in runs[0]
    }
    files = {"input": inputs, "expected": expected}
    if not is_integer:
        files["calib"] = draw(shapes, CALIBRATION_SAMPLES, 2)
    folder = write_case(case, "quantised" if is_integer else "float", **files)
    (folder / "model.tflite").write_bytes(model)


def main() -> None:
    for case in chosen(CASES):
        try:
            export(case)
        except Exception as error:  # noqa: BLE001
            print(f"{case}: not exported: {str(error)[-300:]}")


if __name__ == "__main__":
    main()
