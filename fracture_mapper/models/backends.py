"""A back end runs a model on tiles of one size, on one device."""

from __future__ import annotations

import importlib.util
import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fracture_mapper.core.errors import DeviceError
from fracture_mapper.models.file import Model


class Backend(Protocol):
    description: str
    shape: tuple[int, int]  # of a tile
    batch: int  # tiles that it likes to be given at once
    lanes: int  # threads that it takes to keep it busy

    def predict(self, tiles: Sequence[NDArray[np.uint8]]) -> list[NDArray[np.float32]]:
        """The probabilities of each RGB tile: of fractures, then of cover if the model has that.

        Each answer is maps by rows by columns. Several threads may call it at once.
        """


def choose_device(wanted: str) -> str:
    """`cpu`, `cuda` or `mps`. A GPU that was asked for and cannot be used is an error."""
    if wanted == "cpu":
        return wanted
    has_torch = importlib.util.find_spec("torch") is not None
    if wanted == "auto" and not (has_torch and _may_have_gpu()):
        return "cpu"
    if not has_torch:
        raise DeviceError(
            f"The {wanted} device needs torch, which this engine lacks; install the engine again "
            "with GPU and training support (pip: the torch extra), or use --device cpu."
        )
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if wanted == "auto":
        return next((name for name, found in present.items() if found), "cpu")
    if not present[wanted]:
        raise DeviceError(
            f"torch {torch.__version__} finds no usable {wanted} device; check the GPU's driver, "
            "or use --device cpu."
        )
    return wanted


def _may_have_gpu() -> bool:
    """Importing torch takes seconds, so first look for any sign of a GPU."""
    nvidia = Path("/dev/nvidiactl").exists() or shutil.which("nvidia-smi") is not None
    return nvidia or sys.platform == "darwin"


def open_backend(model: Model, wanted: str, shape: tuple[int, int]) -> Backend:
    if not model.card and wanted not in ("auto", "cpu"):
        raise DeviceError(f"{model.path} was not made by train, so it runs only with --device cpu.")
    try:
        on_gpu = _on_gpu(model, wanted, shape) if model.card else None
    except (ImportError, OSError, RuntimeError) as error:  # a broken torch, or a GPU that is busy
        if wanted != "auto":
            raise
        backend, cause = FallingBack(_on_cpu(model, shape), []), str(error).partition("\n")[0]
        backend.note(f"The GPU cannot be used ({cause.rstrip('.')})")
        return backend
    return on_gpu or _on_cpu(model, shape)


def _on_gpu(model: Model, wanted: str, shape: tuple[int, int]) -> Backend | None:
    device = choose_device(wanted)
    if device == "cpu":
        return None
    from fracture_mapper.models.conversion import load_network
    from fracture_mapper.models.gpu import TorchBackend
    from fracture_mapper.models.networks import Probabilities

    on_gpu = partial(TorchBackend, Probabilities(load_network(model)), device, shape)
    on_cpu = partial(_on_cpu, model, shape)
    return FallingBack(on_gpu(half=True), [on_gpu, on_cpu] if wanted == "auto" else [on_gpu])


def _on_cpu(model: Model, shape: tuple[int, int]) -> Backend:
    from fracture_mapper.models.cpu import CpuBackend

    return CpuBackend(model, shape)


class FallingBack:
    """A back end that gives way to the next whenever it fails, which may be at any tile."""

    def __init__(self, first: Backend, others: Sequence[Callable[[], Backend]]) -> None:
        self._current, self._others = first, list(others)
        self._changing = threading.Lock()
        self.description, self.shape = first.description, first.shape
        self.batch, self.lanes = first.batch, first.lanes
        self.changes: list[str] = []  # a sentence for each, to tell the user

    def predict(self, tiles: Sequence[NDArray[np.uint8]]) -> list[NDArray[np.float32]]:
        while True:
            backend = self._current
            try:
                return backend.predict(tiles)
            except DeviceError as error:
                self._replace(backend, error)

    def _replace(self, failed: Backend, error: DeviceError) -> None:
        with self._changing:
            if failed is not self._current:
                return  # another thread met the same fault
            if not self._others:
                raise error
            self._current = self._others.pop(0)()
            self.description = self._current.description
            self.note(str(error).rpartition("; ")[0])

    def note(self, cause: str) -> None:
        self.changes.append(f"{cause}, so detection went on with {self.description}.")
