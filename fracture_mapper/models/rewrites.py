"""Changes to an OpenVINO graph of fixed size that make it faster on a CPU."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from openvino import Model, Node, Output
from openvino import opset13 as ops

from fracture_mapper.models.file import HALF_SUFFIX
from fracture_mapper.models.quantisation import rounded

_IN_PIXELS = ("strides", "pads_begin", "pads_end")


def fold_halving(graph: Model) -> None:
    """Where a convolution takes the means of 2 by 2 pixels, give it the pixels and a wider kernel.

    The values are the same. Pooling an image's three channels is a twentieth of a tile's time.
    """
    for node in graph.get_ordered_ops():
        if node.get_type_name() != "Convolution":
            continue
        pool = node.input_value(0).get_node()
        if pool.get_type_name() != "AvgPool" or not _halves(pool):
            continue
        manner, weights = node.get_attributes(), _weights(node)
        if manner["dilations"] != [1, 1]:
            continue
        kernel = ops.constant(weights.data.astype(np.float32).repeat(2, 2).repeat(2, 3) / 4)
        kernel.set_friendly_name(weights.get_friendly_name())
        manner |= {key: [2 * each for each in manner[key]] for key in _IN_PIXELS}
        node.output(0).replace(ops.convolution(pool.input_value(0), kernel, **manner).output(0))


def _halves(pool: Node) -> bool:
    manner, sides = pool.get_attributes(), list(pool.get_input_shape(0))[2:]
    halved = [2 * side for side in list(pool.get_output_shape(0))[2:]] == sides
    return halved and manner["kernel"] == manner["strides"] == [2, 2]


def _weights(convolution: Node) -> Node:
    """As the file stores them, before any cast."""
    weights = convolution.input_value(1).get_node()
    while weights.get_input_size():
        weights = weights.input_value(0).get_node()
    return weights


def tanh_by_sigmoid(graph: Model) -> None:
    """The values are the same, and without AVX-512 a sigmoid is several times as fast."""
    two = np.float32(2)
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "Tanh":
            doubled = ops.multiply(ops.sigmoid(ops.multiply(node.input_value(0), two)), two)
            node.output(0).replace(ops.add(doubled, np.float32(-1)).output(0))


def quantise(graph: Model, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Round the inputs and weights of those convolutions whose weights are named."""
    as_bytes: dict[tuple[Output, float, float], Node] = {}  # some share an input
    for node in graph.get_ordered_ops():
        if node.get_type_name() not in ("Convolution", "GroupConvolution"):
            continue
        source, weights = node.input_value(0), _weights(node)
        if not (span := ranges.get(weights.get_friendly_name().removesuffix(HALF_SUFFIX))):
            continue
        if (key := (source, *span)) not in as_bytes:
            as_bytes[key] = ops.fake_quantize(source, *map(np.float32, span * 2), levels=256)
        levels, steps = rounded(weights.data.astype(np.float32))
        shape = list(node.get_input_shape(1))  # with the groups first, if there are any
        kernel = ops.multiply(
            ops.convert(levels.reshape(shape), np.float32), steps.reshape(*shape[:-3], 1, 1, 1)
        )
        node.input(0).replace_source_output(as_bytes[key].output(0))
        node.input(1).replace_source_output(kernel.output(0))


def resize_maps_as_planes(graph: Model) -> None:
    """Resize a map of one channel as a plane of rows and columns, which gives the same values.

    OpenVINO otherwise takes a pixel's channels at a time, which for one is ten times as slow.
    """
    for node in graph.get_ordered_ops():
        if node.get_type_name() != "Interpolate":
            continue
        before, after = list(node.get_input_shape(0)), list(node.get_output_shape(0))
        if before[:-2] == [1, 1]:
            plane = ops.reshape(node.input_value(0), before[2:], special_zero=False)
            manner = node.get_attributes() | {"shape_calculation_mode": "sizes"}
            del manner["pads_begin"], manner["pads_end"]
            resized = ops.interpolate(plane, np.array(after[2:]), axes=np.arange(2), **manner)
            node.output(0).replace(ops.reshape(resized, after, special_zero=False).output(0))
