"""Writes single quantised operators whose scales' ratio is a tie in float32, and none in float64.

python tests/exports/tflite_ratios.py FOLDER

They show in which precision each reference kernel forms its multiplier.
"""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from keras_cases import write_case

# The exact product of these lies below its float32.
FIRST, SECOND = np.float32(0.0139), np.float32(0.0291)
assert float(FIRST) * float(SECOND) < float(FIRST * SECOND)
RATIO = np.float32(0.75)
assert float(FIRST * RATIO) < float(FIRST) * float(RATIO)
IMAGE = [1, 16, 16, 1]


def tensor(name: str, shape: list[int], scale: float, dtype: Any) -> Any:
    made, is_signed = schema.TensorT(), dtype == np.int8
    made.name, made.shape = name, shape
    made.type = schema.TensorType.INT8 if is_signed else schema.TensorType.UINT8
    made.quantization = schema.QuantizationParametersT()
    made.quantization.scale = [scale]
    made.quantization.zeroPoint = [0 if is_signed else 128]
    return made


def model(kind: str, dtype: Any) -> bytes:
    """The input has every code, and any second operand is one step above zero."""
    operator, made, graph = schema.OperatorT(), schema.ModelT(), schema.SubGraphT()
    is_unary = kind in ["RELU", "ABS", "QUANTIZE"]
    shape = [256, 1] if kind == "FULLY_CONNECTED" else IMAGE
    scales = [FIRST * RATIO, FIRST] if is_unary else [FIRST, 2 * FIRST * SECOND]
    graph.tensors = [
        tensor(name, shape, scale, dtype)
        for name, scale in zip("xy", scales, strict=True)
    ]
    graph.tensors.append(tensor("w", [1] * len(shape), SECOND, dtype))
    graph.tensors.append(tensor("bias", [1], FIRST * SECOND, np.int8))
    graph.tensors.append(tensor("sizes", [4], 1, np.int8))
    graph.tensors[3].type = graph.tensors[4].type = schema.TensorType.INT32
    graph.tensors[4].quantization = None
    made.buffers = [schema.BufferT() for _ in range(4)]
    constants = [
        np.array([1 if dtype == np.int8 else 129], dtype),
        np.zeros(1, np.int32),
        np.array(IMAGE, np.int32),
    ]
    for index, values in enumerate(constants, 1):
        made.buffers[index].data = values.view(np.uint8)
        graph.tensors[index + 1].buffer = index

    options = {
        "CONV_2D": "Conv2DOptions",
        "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
        "TRANSPOSE_CONV": "TransposeConvOptions",
        "FULLY_CONNECTED": "FullyConnectedOptions",
        "LEAKY_RELU": "LeakyReluOptions",
        "MUL": "MulOptions",
    }.get(kind)
    if options:
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
        settings = operator.builtinOptions = getattr(schema, options + "T")()
        settings.strideW = settings.strideH = settings.depthMultiplier = 1
        settings.alpha = SECOND
    operator.outputs = [1]
    if is_unary or kind == "LEAKY_RELU":
        operator.inputs = [0]
    elif kind in ["MUL", "PRELU"]:
        operator.inputs = [0, 2]
    else:
        operator.inputs = [4, 2, 0, 3] if kind == "TRANSPOSE_CONV" else [0, 2, 3]

    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = getattr(
        schema.BuiltinOperator, kind
    )
    graph.inputs, graph.outputs, graph.operators = [0], [1], [operator]
    made.version, made.operatorCodes, made.subgraphs = 3, [code], [graph]
    builder = flatbuffers.Builder()
    builder.Finish(made.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def export(kind: str, dtype: Any) -> None:
    contents = model(kind, dtype)
    runner = Interpreter(
        model_content=contents, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    runner.allocate_tensors()
    x = np.arange(256).astype(dtype).reshape(runner.get_input_details()[0]["shape"])
    runner.set_tensor(0, x)
    runner.invoke()
    name = f"ratio_{kind.lower()}_{np.dtype(dtype).name}"
    folder = write_case(
        name, "quantised", input={"x": x}, expected={"y": runner.get_tensor(1)}
    )
    (folder / "model.tflite").write_bytes(contents)


def main() -> None:
    for kind in [
        "CONV_2D",
        "DEPTHWISE_CONV_2D",
        "TRANSPOSE_CONV",
        "FULLY_CONNECTED",
        "MUL",
    ]:
        export(kind, np.int8)
        export(kind, np.uint8)
    for kind in ["ABS", "LEAKY_RELU", "PRELU", "QUANTIZE", "RELU"]:
        export(kind, np.int8)


if __name__ == "__main__":
    main()
