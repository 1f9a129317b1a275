"""Writing a network as a quantised TFLite file, with no TensorFlow."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from meltgate.bundles import Runner
from meltgate.errors import UserError
from meltgate.learning.network import Array, Network

Quantisation = Literal["residual", "int8"]
TOLERANCE = {"°C": 0.1, "%": 0.001}
"""The most that the default quantisation may add to a prediction, by its unit."""

_Op = schema.BuiltinOperator
_TYPES = {
    "float32": schema.TensorType.FLOAT32,
    "int8": schema.TensorType.INT8,
    "int32": schema.TensorType.INT32,
}


def export(
    network: Network,
    rows: Array,
    to_units: Callable[[Array], Array],
    unit: str,
    quantisation: Quantisation = "residual",
) -> tuple[bytes, float]:
    """The file, and the most that it moves a prediction for `rows`, in the target's unit.

    `residual` stores each weight as an int8 plus an int8 of what that missed, with float
    activations. `int8` also quantises the activations, over the ranges that `rows` reach.
    """
    graph = _residual(network) if quantisation == "residual" else _full_int8(network, rows)
    content = graph.serialise()
    error = float(np.abs(to_units(Runner(content)(rows)) - to_units(network(rows))).max())
    if quantisation == "residual" and not error <= TOLERANCE[unit]:
        raise UserError(
            f"quantisation would add {error:.3g} {unit}, and {TOLERANCE[unit]} is allowed: "
            "look for an input with wild values, and drop it or those rows"
        )
    return content, error


def _residual(network: Network) -> "_Graph":
    graph = _Graph(len(network.hidden_weights))

    def dense(source: int, weights: Array, bias: Array) -> int:
        coarse, scale = _to_int8(weights.T)
        parts = [
            graph.apply(_Op.DEQUANTIZE, [graph.constant(*part)], coarse.shape)
            for part in ((coarse, scale), _to_int8(weights.T - coarse * scale))
        ]
        summed = graph.apply(_Op.ADD, parts, coarse.shape)
        inputs = [source, summed, graph.constant(bias.astype(np.float32))]
        return graph.apply(_Op.FULLY_CONNECTED, inputs, (1, len(bias)))

    inner = dense(0, network.hidden_weights, network.hidden_bias)
    hidden = graph.apply(_Op.TANH, [inner], (1, len(network.hidden_bias)))
    paths = [
        dense(hidden, network.output_weights, network.output_bias),
        dense(0, network.skip_weights, np.zeros_like(network.output_bias)),
    ]
    graph.apply(_Op.ADD, paths, (1, len(network.output_bias)))
    return graph


def _full_int8(network: Network, rows: Array) -> "_Graph":
    graph = _Graph(rows.shape[1])

    def apply(op: int, inputs: Sequence[int], seen: Array) -> int:
        return graph.apply(op, inputs, (1, seen.shape[1]), _to_int8(seen)[1])

    def dense(source: int, seen: Array, weights: Array, bias: Array) -> int:
        whole, scale = _to_int8(weights.T)
        bias_scale = scale * graph.scale(source)
        whole_bias = np.round(bias / bias_scale).astype(np.int32)
        inputs = [source, graph.constant(whole, scale), graph.constant(whole_bias, bias_scale)]
        return apply(_Op.FULLY_CONNECTED, inputs, seen @ weights + bias)

    features = apply(_Op.QUANTIZE, [0], rows)
    inner = dense(features, rows, network.hidden_weights, network.hidden_bias)
    # The format fixes the scale of an int8 tanh.
    hidden = graph.apply(_Op.TANH, [inner], (1, len(network.hidden_bias)), 1 / 128)
    result = dense(hidden, network.hidden(rows), network.output_weights, network.output_bias)
    if network.skip_weights.any():
        skip = dense(features, rows, network.skip_weights, np.zeros_like(network.output_bias))
        result = apply(_Op.ADD, [result, skip], network(rows))
    graph.apply(_Op.DEQUANTIZE, [result], (1, len(network.output_bias)))
    return graph


def _to_int8(values: Array) -> tuple[NDArray[np.int8], float]:
    scale = float(np.float32(max(np.abs(values).max(), 1e-12) / 127))
    return np.round(values / scale).astype(np.int8), scale


class _Graph:
    """Tensors and operators, by index. The first tensor is the input and the last the output."""

    def __init__(self, inputs: int) -> None:
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._codes: list[int] = []
        self._buffers = [schema.BufferT()]
        self._tensor((1, inputs), "float32", None)

    def scale(self, tensor: int) -> float:
        return float(self._tensors[tensor].quantization.scale[0])

    def constant(self, values: NDArray[Any], scale: float | None = None) -> int:
        self._buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return self._tensor(values.shape, values.dtype.name, scale, len(self._buffers) - 1)

    def apply(
        self, op: int, inputs: Sequence[int], shape: Sequence[int], scale: float | None = None
    ) -> int:
        """Add an operator. Its result is int8 if it has a `scale`, else float."""
        if op not in self._codes:
            self._codes.append(op)
        result = self._tensor(shape, "float32" if scale is None else "int8", scale)
        operator = schema.OperatorT(self._codes.index(op), list(inputs), [result])
        if op == _Op.ADD:
            operator.builtinOptionsType = schema.BuiltinOptions.AddOptions
            operator.builtinOptions = schema.AddOptionsT()
        elif op == _Op.FULLY_CONNECTED:
            operator.builtinOptionsType = schema.BuiltinOptions.FullyConnectedOptions
            operator.builtinOptions = schema.FullyConnectedOptionsT()
        self._operators.append(operator)
        return result

    def serialise(self) -> bytes:
        subgraph = schema.SubGraphT(self._tensors, [0], [len(self._tensors) - 1], self._operators)
        codes = [schema.OperatorCodeT(op, None, 1, op) for op in self._codes]
        model = schema.ModelT(3, codes, [subgraph], "meltgate", self._buffers)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _tensor(
        self, shape: Sequence[int], dtype: str, scale: float | None, buffer: int = 0
    ) -> int:
        tensor = schema.TensorT(list(shape), _TYPES[dtype], buffer, f"t{len(self._tensors)}")
        if scale is not None:
            tensor.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[0])
        self._tensors.append(tensor)
        return len(self._tensors) - 1
