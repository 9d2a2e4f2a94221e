"""Inference on the CPU through OpenVINO, with several tiles in flight."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache
from queue import SimpleQueue

import cv2
import numpy as np
from numpy.typing import NDArray

from fracture_mapper.core.errors import ModelError
from fracture_mapper.models.file import COVER_OUTPUT, Model
from fracture_mapper.models.quantisation import input_ranges

# OpenVINO's model converter reports usage over the network as soon as it is imported, and the
# openvino package imports it if it can. With this entry it cannot.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402
from openvino.preprocess import PrePostProcessor  # noqa: E402

from fracture_mapper.models import rewrites  # noqa: E402

_MAX_STREAMS = 8  # each holds a tile's activations; past this, cores share a tile


@cache
def _core() -> openvino.Core:
    """One for the process: after several have been freed, the next Ctrl-C can crash it."""
    return openvino.Core()


class CpuBackend:
    def __init__(self, model: Model, shape: tuple[int, int]) -> None:
        self._model = model
        core = _core()
        streams = min(core.get_property("CPU", "RANGE_FOR_STREAMS")[1], _MAX_STREAMS)
        settings = {
            "PERFORMANCE_HINT": "THROUGHPUT",
            "PERFORMANCE_HINT_NUM_REQUESTS": streams,
            "ENABLE_CPU_PINNING": False,  # other programs, such as QGIS, need the cores too
        }
        try:
            compiled = core.compile_model(_prepared(core, model, shape), "CPU", settings)
        except RuntimeError as error:
            raise _failure(model, error) from error
        self._outputs = [compiled.output(key) for key in _outputs(model)]
        for output in self._outputs:
            answer = list(output.partial_shape.get_max_shape())
            if answer not in ([1, *shape], [1, 1, *shape], [1, 2, *shape]):
                raise model.unusable(f"it returns {answer} for a tile of {list(shape)}")
        self.shape, self.batch = shape, 1
        self.lanes: int = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._idle: SimpleQueue[openvino.InferRequest] = SimpleQueue()
        for _ in range(self.lanes + 1):
            request = compiled.create_infer_request()
            # The binding sets itself up on first use of `data`, and deadlocks if two threads do.
            request.get_input_tensor().data.fill(0)
            self._idle.put(request)
        precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        precision += " and int8" if input_ranges(model) else ""
        name = core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        self.description = f"cpu ({name}, OpenVINO, {precision})"

    def predict(self, tiles: Sequence[NDArray[np.uint8]]) -> list[NDArray[np.float32]]:
        request = self._idle.get()
        try:
            return [self._answer(request, tile) for tile in tiles]
        except RuntimeError as error:
            raise _failure(self._model, error) from error
        finally:
            self._idle.put(request)

    def _answer(
        self, request: openvino.InferRequest, tile: NDArray[np.uint8]
    ) -> NDArray[np.float32]:
        grey = self._model.channels == 1
        pixels = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY)[..., None] if grey else tile
        request.get_input_tensor().data[0] = pixels
        request.start_async()  # unlike infer, it runs on one of the runtime's own streams
        request.wait()
        maps = [request.get_tensor(output).data for output in self._outputs]
        probability = np.stack([classes.reshape(-1, *self.shape)[-1] for classes in maps])
        if not (probability.min() >= -0.01 and probability.max() <= 1.01):
            raise self._model.unusable("it returns values outside 0 to 1, so it lacks its sigmoid")
        return probability


def _outputs(model: Model) -> list[int | str]:
    return [0, COVER_OUTPUT] if model.has_cover else [0]


def _failure(model: Model, error: RuntimeError) -> ModelError:
    detail = str(error).strip().splitlines()[-1].strip(" -.")[:200]
    return model.unusable(f"OpenVINO cannot run it: {detail}")


def _prepared(core: openvino.Core, model: Model, shape: tuple[int, int]) -> openvino.Model:
    """The graph for one tile of bytes, with the scaling folded in."""
    graph = core.read_model(model.proto.SerializeToString())
    graph.reshape([1, model.channels, *shape])
    if model.card:  # other people's graphs run as they are
        rewrites.fold_halving(graph)
        rewrites.tanh_by_sigmoid(graph)
        rewrites.quantise(graph, input_ranges(model))
        rewrites.resize_maps_as_planes(graph)
    steps = PrePostProcessor(graph)
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    scaling = steps.input().preprocess().convert_element_type(openvino.Type.f32)
    scaling.mean([255 * value for value in model.mean])
    scaling.scale([255 * value for value in model.spread])
    for key in _outputs(model):
        steps.output(key).tensor().set_element_type(openvino.Type.f32)
    return steps.build()
