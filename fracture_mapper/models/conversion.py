"""Between a torch network and its model file, which keeps torch's names for the weights."""

from __future__ import annotations

import copy
import io
import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from fracture_mapper.models.file import (
    CARD_KEY,
    COVER_OUTPUT,
    DEFAULT_OVERLAP,
    FORMAT_VERSION,
    HALF_SUFFIX,
    WEIGHT_PREFIX,
    Model,
)
from fracture_mapper.models.networks import Probabilities, Standardised, build

_TILE = 768  # px; larger tiles waste less on overlap, until they outgrow the CPU's caches


def save_model(network: Standardised, card: Mapping[str, Any], path: Path) -> None:
    """Write a model file. The card must hold the `architecture` and its `switches`."""
    whole = Probabilities(copy.deepcopy(network)).cpu().float().eval()
    proto, weights = _graph(whole), whole.state_dict()
    casts = []
    # Weights that the graph never uses are kept too, so that torch can load the whole network.
    for key in [key for key, tensor in weights.items() if tensor.is_floating_point()]:
        array, name = weights[key].numpy(), key
        if array.ndim == 4:  # kernels are nearly all of the size; batch norms need their range
            array, name = array.astype(np.float16), name + HALF_SUFFIX
            casts.append(helper.make_node("Cast", [name], [key], to=onnx.TensorProto.FLOAT))
        proto.graph.initializer.append(numpy_helper.from_array(array, name))
    nodes = casts + list(proto.graph.node)
    del proto.graph.input[1:], proto.graph.node[:]
    proto.graph.node.extend(nodes)
    for output in proto.graph.output:
        output.type.tensor_type.shape.dim[1].dim_value = 1
    metadata = {
        CARD_KEY: {"preprocessing": [], **card, "format_version": FORMAT_VERSION},
        "model_type": "Segmentor",
        "class_names": [{"0": name} for name in ("fracture", "cover")[: len(proto.graph.output)]],
        "resolution": 0.5,
        "tile_size": _TILE,
        "tiles_overlap": round(100 * DEFAULT_OVERLAP / _TILE),
        "standardization_mean": [0.0] * 3,  # the graph standardises for itself
        "standardization_std": [1.0] * 3,
        "seg_thresh": 0.5,
    }
    helper.set_model_props(proto, {key: json.dumps(value) for key, value in metadata.items()})
    path.write_bytes(proto.SerializeToString())


def add_scores(path: Path, scores: Mapping[str, Any]) -> None:
    """Put scores on the card of a model file. They can be had only once it is written."""
    proto = onnx.load_model_from_string(path.read_bytes())
    (entry,) = (entry for entry in proto.metadata_props if entry.key == CARD_KEY)
    entry.value = json.dumps(json.loads(entry.value) | {"scores": scores})
    path.write_bytes(proto.SerializeToString())


def _graph(whole: nn.Module) -> onnx.ModelProto:
    """The unfolded graph, with each weight as a named input."""
    buffer, free = io.BytesIO(), {0: "batch", 2: "rows", 3: "columns"}
    example = torch.zeros(1, 3, 128, 128)
    outputs = ["probability", COVER_OUTPUT][: len(whole(example))]
    # The tracing exporter is deprecated, but takes a second and records no source paths.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            whole,
            (example,),
            buffer,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=outputs,
            dynamic_axes=dict.fromkeys(["image", *outputs], free),
            opset_version=17,
            export_params=False,
            do_constant_folding=False,
            # The older exporter keeps the weights' names, takes a second, and records no source
            # paths. Replace it before pinning a PyTorch that drops it.
            dynamo=False,
        )
    return onnx.load_model_from_string(buffer.getvalue())


def load_network(model: Model) -> Standardised:
    """The torch network of one of our own model files, in evaluation mode."""
    if "architecture" not in model.card:
        raise model.unusable("torch can load only models that train wrote")
    network = build(model.card["architecture"], model.card.get("switches"))
    weights = {
        tensor.name.removeprefix(WEIGHT_PREFIX).removesuffix(HALF_SUFFIX): torch.tensor(
            numpy_helper.to_array(tensor)
        )
        for tensor in model.proto.graph.initializer
    }
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise model.unusable("its weights do not fit its architecture") from error
    return network.eval()
