"""Writes the `onnx` package's node tests for some operators, as models that hdlgen can be given.

    python cases.py FOLDER OPERATOR...

Each test becomes up to three models: with its first input computed and the others frozen, with
every operand computed, and with all frozen, so that the node is folded. A node whose further
outputs serve only training is tried without them too. `cases.json` lists the models.
"""

import importlib
import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case import node as node_tests

Tensors = dict[str, np.ndarray]

JOINS = {"Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Mean", "Concat", "MatMul", "Gemm"}
JOINS |= {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "And", "Or", "Xor", "Where"}
RECURRENT = {"RNN", "GRU", "LSTM"}
TRAINING_OUTPUTS = {"LayerNormalization", "MaxPool", "Dropout"}


def collect(operators: set[str]) -> list:
    """A module makes its tests as it is imported, which is slow for some that are no use here."""
    for source in sorted(Path(node_tests.__file__).parent.glob("[!_]*.py")):
        text = source.read_text()
        if "attention" not in source.stem and any(f'"{name}"' in text for name in operators):
            importlib.import_module(f"{node_tests.__name__}.{source.stem}")
    tests = node_tests._NodeTestCases
    return [x for x in tests if all(node.op_type in operators for node in x.model.graph.node)]


def arrays(ports: list[onnx.ValueInfoProto], data: list) -> Tensors | None:
    """None unless all are tensors of numbers."""
    if not all(port.type.HasField("tensor_type") for port in ports):
        return None
    values = [numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in data]
    found = {port.name: np.asarray(x) for port, x in zip(ports, values, strict=True)}
    return None if any(x.dtype.kind in "OUSc" for x in found.values()) else found


def keep_last_sequence(node: onnx.NodeProto, inputs: Tensors, outputs: Tensors) -> None:
    """A recurrent layer takes one sequence at a time."""
    batch_first = any(x.name == "layout" and x.i for x in node.attribute)
    axes = [
        (inputs, node.input, {0: 1, 4: 0, 5: 1, 6: 1}),
        (outputs, node.output, {0: 2, 1: 1, 2: 1}),
    ]
    for tensors, names, batch_axes in axes:
        for index, name in enumerate(names):
            if name and index in batch_axes:
                tensors[name] = tensors[name].take([-1], 0 if batch_first else batch_axes[index])


def variant(
    original: onnx.ModelProto, inputs: Tensors, outputs: Tensors, computed: list[str]
) -> tuple[onnx.ModelProto, list[np.ndarray]]:
    """The model with a batch axis on each port, and its inputs."""
    opset = next(x.version for x in original.opset_import if x.domain in ("", "ai.onnx"))
    frozen = [
        numpy_helper.from_array(x, name) for name, x in inputs.items() if name not in computed
    ]
    frozen += [*original.graph.initializer, numpy_helper.from_array(np.array([0]), "batch axis")]

    def on_batch_axis(operator: str, source: str, result: str) -> onnx.NodeProto:
        if opset < 13:
            return helper.make_node(operator, [source], [result], axes=[0])
        return helper.make_node(operator, [source, "batch axis"], [result])

    nodes = [on_batch_axis("Squeeze", f"{name} in", name) for name in computed]
    nodes += original.graph.node
    fed = {f"{name} in": inputs[name] for name in computed}
    for name, expected in outputs.items():
        nodes.append(on_batch_axis("Unsqueeze", name, f"{name} out" if computed else f"{name} 1"))
        if not computed:
            # A model needs an input, so the constant is added to zeros.
            fed[f"{name} zeros"] = np.zeros(expected.shape)
            nodes.append(helper.make_node("Cast", [f"{name} 1"], [f"{name} 2"], to=11))
            nodes.append(helper.make_node("Add", [f"{name} zeros", f"{name} 2"], [f"{name} out"]))
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), (1, *x.shape))
        for name, x in fed.items()
    ]
    results = [helper.make_empty_tensor_value_info(f"{name} out") for name in outputs]
    graph = helper.make_graph(nodes, "case", ports, results, frozen)
    return helper.make_model(graph, opset_imports=original.opset_import), list(fed.values())


def listed(x: np.ndarray) -> dict:
    """With null for what is not finite."""
    values = x.astype(np.float64).ravel()
    return {"shape": x.shape or [1], "values": np.where(np.isfinite(values), values, None).tolist()}


def cases(folder: Path, operators: set[str]) -> Iterator[dict]:
    for test in collect(operators):
        graph, (given, wanted) = test.model.graph, test.data_sets[0]
        inputs, outputs = arrays(graph.input, given), arrays(graph.output, wanted)
        operator = "(several)" if len(graph.node) > 1 else graph.node[0].op_type
        if inputs is None or outputs is None:
            onnx.save(test.model, folder / f"{test.name}.onnx")
            yield {"name": test.name, "operator": operator, "folded": False}
            continue
        if operator in RECURRENT:
            keep_last_sequence(graph.node[0], inputs, outputs)
        forms = {"folded": ([], outputs)}
        if inputs:
            forms["first"] = (list(inputs)[:1], outputs)
        if operator in JOINS and len(inputs) > 1:
            forms["all"] = (list(inputs), outputs)
        if operator in TRAINING_OUTPUTS and len(outputs) > 1:
            forms["inference"] = (list(inputs)[:1], dict([*outputs.items()][:1]))
        narrow = any(
            x.dtype.name.endswith("float16") for x in [*inputs.values(), *outputs.values()]
        )
        # This one states its results to four digits.
        narrow |= test.name == "test_averagepool_2d_ceil_last_window_starts_on_pad"
        for form, (computed, results) in forms.items():
            model, fed = variant(test.model, inputs, results, computed)
            # No port can carry an infinity or a NaN.
            if all(np.isfinite(x.astype(np.float64)).all() for x in fed):
                onnx.save(model, folder / f"{test.name}.{form}.onnx")
                yield {
                    "name": f"{test.name}.{form}",
                    "operator": operator,
                    "folded": not computed,
                    "few_digits": narrow,
                    "inputs": [listed(x) for x in fed],
                    "outputs": [listed(x) for x in results.values()],
                }


def main(folder: str, *operators: str) -> None:
    warnings.simplefilter("ignore")
    found = list(cases(Path(folder), set(operators)))
    (Path(folder) / "cases.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
