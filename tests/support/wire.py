"""Encodes ONNX models directly, for nesting depths that protobuf rejects."""

import onnx.parser


def encode_varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + encode_varint(number >> 7)


def encode_field(number, payload):
    return encode_varint(number << 3 | 2) + encode_varint(len(payload)) + payload


def encode_graph(text, node="", **subgraphs):
    """Encodes the graph in `text` plus `node`, whose attributes are the encoded `subgraphs`."""
    graph = onnx.parser.parse_graph(text).SerializeToString()
    if not node:
        return graph
    attributes = b"".join(
        encode_field(5, encode_field(1, name.encode()) + encode_field(6, inner)) for name, inner in subgraphs.items()
    )
    return graph + encode_field(1, onnx.parser.parse_node(node).SerializeToString() + attributes)


def encode_graph_input(name, type_bytes):
    return encode_field(11, encode_field(1, name.encode()) + encode_field(2, type_bytes))


def encode_model(graph):
    """Uses IR version 10 and opset 21."""
    return b"\x08\x0a" + encode_field(7, graph) + encode_field(8, b"\x10\x15")
