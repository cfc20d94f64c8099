"""Writes a small ONNX model as protocol buffer bytes, so that the onnx package is not needed.

The keys of each message are the field numbers in onnx.proto.
"""

from __future__ import annotations

from typing import Mapping, Sequence

# ONNX Runtime has accepted these since its release 1.6.
_IR_VERSION, _OPSET = 7, 13
_FLOAT32 = 1
_VARINT, _LENGTH_DELIMITED = 0, 2


def model_bytes(
    inputs: Mapping[str, Sequence[int]], nodes: Sequence[tuple[str, Sequence[str], str]]
) -> bytes:
    """Return a model whose output is that of its last node.

    `inputs` has the shape of each float32 input. A node is an operator, its inputs and its output.
    """
    graph = _message(
        {
            1: [_message({1: names, 2: [output], 4: [kind]}) for kind, names, output in nodes],
            2: ["smoke"],
            11: [_value_info(name, shape) for name, shape in inputs.items()],
            12: [_value_info(nodes[-1][2], None)],
        }
    )
    return _message({1: [_IR_VERSION], 7: [graph], 8: [_message({2: [_OPSET]})]})


def _value_info(name: str, shape: Sequence[int] | None) -> bytes:
    shapes = [_message({1: [_message({1: [size]}) for size in shape]})] if shape else []
    tensor_type = _message({1: [_FLOAT32], 2: shapes})
    return _message({1: [name], 2: [_message({1: [tensor_type]})]})


def _message(fields: Mapping[int, Sequence[int | str | bytes]]) -> bytes:
    return b"".join(_field(number, one) for number, values in fields.items() for one in values)


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    rest, lowest = divmod(number, 0x80)
    return bytes([lowest | 0x80]) + _varint(rest) if rest else bytes([lowest])
