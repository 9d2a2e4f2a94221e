"""Eight-bit arithmetic for the convolutions that do most of a network's work.

A model file keeps floating-point weights, and on its card the range of values that each heavy
convolution met in training. The 8-bit form is derived from those when the model is loaded. The
encoder and the attention stay in floating point: they are cheap, and lose most by rounding.
"""

from __future__ import annotations

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fracture_mapper.models.file import HALF_SUFFIX, WEIGHT_PREFIX, Model

RANGES_KEY = "activation_ranges"
# Seven bits, because a CPU without VNNI adds pairs of products in 16 bits, which eight overflow.
_WEIGHT_LEVELS = 63


def quantised(model: Model) -> onnx.ModelProto:
    """The graph with those convolutions between quantising and dequantising nodes."""
    ranges = {WEIGHT_PREFIX + name: span for name, span in model.card.get(RANGES_KEY, {}).items()}
    if not ranges:
        return model.proto
    proto = onnx.ModelProto()
    proto.CopyFrom(model.proto)
    stored = {tensor.name.removesuffix(HALF_SUFFIX): tensor for tensor in proto.graph.initializer}
    nodes = []
    for node in proto.graph.node:
        if node.op_type == "Conv" and node.input[1] in ranges:
            source, name = node.input[:2]
            low, high = ranges[name]
            step = max(high - low, 1e-6) / 255
            kernel = numpy_helper.to_array(stored[name]).astype(np.float32)
            steps = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)), 1e-9) / _WEIGHT_LEVELS
            constants = {
                f"{name}.step": np.array(step, np.float32),
                f"{name}.zero": np.array(round(-low / step), np.uint8),
                f"{name}.levels": np.round(kernel / steps[:, None, None, None]).astype(np.int8),
                f"{name}.steps": steps,
            }
            proto.graph.initializer.extend(
                map(numpy_helper.from_array, constants.values(), constants)
            )
            scale, weights = list(constants)[:2], list(constants)[2:]
            node.input[:2] = f"{name}.input", f"{name}.kernel"
            nodes += [
                helper.make_node("QuantizeLinear", [source, *scale], [f"{name}.bytes"]),
                helper.make_node("DequantizeLinear", [f"{name}.bytes", *scale], node.input[:1]),
                helper.make_node("DequantizeLinear", weights, node.input[1:2], axis=0),
            ]
        nodes.append(node)
    del proto.graph.node[:]
    proto.graph.node.extend(nodes)
    return proto
