"""Rewrites the default encoder's exported graph, so that it does less work and can take many texts at once.

Two things that the export computes for each text barely depend on the text, and become constants:

- The keys and values of the start and end markers. Only the words between them pass through the layers.
- The range by which each activation is scaled to 8 bits. The export takes it from the whole batch, so a text's
  vector would depend on the texts beside it.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

MICROSOFT = "com.microsoft"
_SHA256 = "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
_ATTENTIONS = [f"/encoder/layer.{layer}/attention/self" for layer in range(6)]
_ACTIVATIONS = [f"/encoder/layer.{layer}/intermediate" for layer in range(6)]
_KEYS_AND_VALUES = [f"{name}/{part}/Add_output_0" for name in _ATTENTIONS for part in ("key", "value")]
_EMBEDDINGS = "/embeddings/Add_1_output_0"
_HEADS = 12
_HEADROOM = 1.15
"""Other texts reach somewhat beyond the samples' ranges."""

Feed = Mapping[str, Any]


def applies_to(file: Path) -> bool:
    """Whether this is the export of all-MiniLM-L6-v2 on which the rewrite was measured."""
    return hashlib.sha256(file.read_bytes()).hexdigest() == _SHA256


def rewrite(model: onnx.ModelProto, samples: Iterable[Feed]) -> None:
    """In place, with constants from the samples. The result has a row for each word, and takes no padding."""
    graph = model.graph
    quantizers = {node.input[0]: node for node in graph.node if node.op_type == "DynamicQuantizeLinear"}
    seen = _observe(model, [*quantizers, *_KEYS_AND_VALUES], samples)
    for name, node in quantizers.items():
        _fix_scale(graph, node, np.concatenate([rows[1:-1] for rows in seen[name]]))
    markers = [np.mean([rows[[0, -1]] for rows in seen[name]], axis=0) for name in _KEYS_AND_VALUES]
    model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    _fuse(graph)
    _replace_markers(graph, np.array(markers))
    _remove_unused(graph)
    helper.set_model_props(model, {"minilm": "rewritten"})


def _observe(model: onnx.ModelProto, names: Sequence[str], samples: Iterable[Feed]) -> dict[str, Any]:
    """What these values are for each sample, as a row for each token."""
    options, outputs = onnxruntime.SessionOptions(), len(model.graph.output)
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    del model.graph.output[outputs:]
    runs = [session.run(names, feed) for feed in samples]
    return {name: [run[at][0] for run in runs] for at, name in enumerate(names)}


def _fix_scale(graph: onnx.GraphProto, node: onnx.NodeProto, values: NDArray[np.float32]) -> None:
    quantized, scale, zero = node.output
    step = _HEADROOM * np.ptp(values) / 255
    _constant(graph, scale, np.array(step, np.float32))
    _constant(graph, zero, np.array(round(-_HEADROOM * values.min() / step), np.uint8))
    node.CopyFrom(helper.make_node("QuantizeLinear", [node.input[0], scale, zero], [quantized]))


def _fuse(graph: onnx.GraphProto) -> None:
    """Compute each dense layer, activation and attention in one step."""
    nodes = {node.output[0]: node for node in graph.node}

    def replace(outputs: list[str], operator: str, inputs: list[str], **attributes: Any) -> None:
        nodes[outputs[0]].CopyFrom(
            helper.make_node(operator, inputs, outputs, domain=MICROSOFT, **attributes)
        )

    for product in [node for node in graph.node if node.op_type == "MatMulInteger"]:
        output = f"{product.output[0].rpartition('/')[0]}/Add_output_0"
        factors, zero, bias = product.input[:2], product.input[2], nodes[output].input[0]
        scales = [name.removesuffix("quantized") + "scale" for name in factors]
        replace([output], "MatMulIntegerToFloat", [*factors, *scales, zero, "", bias])  # Symmetric weights.
    for name in _ACTIVATIONS:
        replace([f"{name}/intermediate_act_fn/Mul_1_output_0"], "FastGelu", [f"{name}/dense/Add_output_0"])
    for name in _ATTENTIONS:
        query, key, value = (f"{name}/{part}/Add_output_0" for part in ("query", "key", "value"))
        inputs = [query, key, value, "", "", "", f"{key}/markers", f"{value}/markers"]
        outputs = [f"{name}/Reshape_3_output_0", f"{key}/all", f"{value}/all"]
        replace(outputs, "MultiHeadAttention", inputs, num_heads=_HEADS)


def _replace_markers(graph: onnx.GraphProto, markers: NDArray[np.float32]) -> None:
    """Cut the markers' rows after the embeddings, and give each attention their keys and values as its past."""
    by_head = np.concatenate(markers.reshape(len(markers), 2, _HEADS, -1).swapaxes(1, 2))[None]
    at, embeddings = next((at, node) for at, node in enumerate(graph.node) if node.output[0] == _EMBEDDINGS)
    embeddings.output[0] = "with_markers"
    one, last = _constant(graph, "one", np.array([1])), _constant(graph, "last", np.array([-1]))
    added = [
        helper.make_node("Slice", ["with_markers", one, last, one], [_EMBEDDINGS]),
        helper.make_node("Shape", ["input_ids"], ["shape"]),
        helper.make_node("Gather", ["shape", _constant(graph, "zero", np.array([0]))], ["texts"]),
        helper.make_node("Concat", ["texts", one, one, one], ["repeats"], axis=0),
        helper.make_node("Tile", [_constant(graph, "markers", by_head), "repeats"], ["tiled"]),
        helper.make_node("Split", ["tiled"], [f"{name}/markers" for name in _KEYS_AND_VALUES], axis=1),
    ]
    for node in reversed(added):
        graph.node.insert(at + 1, node)


def _constant(graph: onnx.GraphProto, name: str, value: NDArray[Any]) -> str:
    graph.initializer.append(numpy_helper.from_array(value, name))
    return name


def _remove_unused(graph: onnx.GraphProto) -> None:
    needed = {output.name for output in graph.output}
    for at in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[at].output):
            del graph.node[at]
        else:
            needed.update(graph.node[at].input)
