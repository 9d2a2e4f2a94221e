"""A detector runs a model on parts of one image, on a thread or on a cluster's worker.

Its tasks share nothing, so their answers do not depend on where or in what order they run.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import zstandard
from numpy.typing import NDArray
from rasterio.windows import Window

from fracture_mapper.detection.enhancement import enhanced, model_steps
from fracture_mapper.detection.network_input import filled, padded, working_reader
from fracture_mapper.detection.overview import Piece, assembled, piece_of_tile
from fracture_mapper.detection.plan import Plan, cover_model
from fracture_mapper.detection.tiling import STRIDE
from fracture_mapper.detection.wide_joints import WideJoint, find_wide_joints
from fracture_mapper.io.imagery import Imagery, Pixels
from fracture_mapper.io.probability import CERTAIN, NODATA
from fracture_mapper.models.backends import Backend, FallingBack, open_backend
from fracture_mapper.models.file import Model

OpenBackend = Callable[[Model, str, tuple[int, int]], Backend]
Maps = NDArray[np.float32]  # fractures and perhaps cover, by rows, by columns
# On a CPU reading is a fifth of the work, and a second handle decodes a tile's edges again.
_THREADS_A_READER = 3
# What is stored for each value, of fractures and of cover. Noise compresses badly, so the faintest
# are dropped, and cover is kept in sixteen steps that part at one half.
_LEVELS = np.arange(256)
_STORED = np.array(
    [
        np.where(_LEVELS > 2, _LEVELS.clip(0, CERTAIN), 0),
        np.select([_LEVELS < 32, _LEVELS < 240], [0, _LEVELS // 16 * 16 + 8], CERTAIN),
    ],
    np.uint8,
)


@dataclass(frozen=True)
class Tile:
    window: Window  # of the working grid
    # The digest of its pixels when an earlier run answered it, or b"" if none did.
    # None where no journal is kept, and so no digest is wanted.
    known: bytes | None = None


@dataclass(frozen=True)
class Answer:
    window: Window
    digest: bytes
    packed: bytes | None  # None where the earlier answer still holds
    overview: Piece | None


@dataclass(frozen=True)
class Device:
    description: str
    changes: tuple[str, ...]  # why it is not the one that was tried first


class Detector:
    def __init__(
        self,
        imagery: Imagery,
        model: Model,
        device: str,
        plan: Plan,
        backend: OpenBackend = open_backend,
    ) -> None:
        self._imagery, self._plan = imagery, plan
        self.backend = backend(model, device, plan.tile_shape)
        self._read_plain = working_reader(imagery, plan.working_pixel)
        grid = imagery.grid.reduced(plan.working_pixel)
        self._read = enhanced(self._read_plain, grid, model_steps(model))
        self._borrowed: Backend | None = None
        if plan.cover and not model.has_cover:
            rows, columns = (-(-side // STRIDE) * STRIDE for side in plan.tile_shape)
            self._borrowed = backend(cover_model(model), device, (rows, columns))

    def share_image(self, threads: int) -> None:
        """Let several threads read it at once, where the network is fast enough to gain."""
        self._imagery.handles.open_more(
            threads if self.backend.batch > 1 else threads // _THREADS_A_READER
        )

    def device(self) -> Device:
        backends = (
            each for each in (self.backend, self._borrowed) if isinstance(each, FallingBack)
        )
        changes = tuple(change for backend in backends for change in backend.changes)
        return Device(self.backend.description, changes)

    def tiles(self, tiles: Sequence[Tile]) -> list[Answer]:
        """Run the network on those tiles that have imagery and are not known already."""
        pixels = [self._read(tile.window) for tile in tiles]
        digests = [
            b"" if tile.known is None else _digest(each)
            for tile, each in zip(tiles, pixels, strict=True)
        ]
        fresh = [index for index, tile in enumerate(tiles) if tile.known != digests[index]]
        wanted = [index for index in fresh if pixels[index].valid.any()]
        maps = self._maps([tiles[i].window for i in wanted], [pixels[i] for i in wanted])
        found = dict(zip(wanted, maps, strict=True))
        packed = {index: self._packed(found.get(index), pixels[index].valid) for index in fresh}
        return [
            Answer(
                tile.window,
                digests[index],
                packed.get(index),
                piece_of_tile(tile.window, pixels[index]) if self._plan.wide_joints else None,
            )
            for index, tile in enumerate(tiles)
        ]

    def wide_joints(self, task: tuple[Window, Window, list[Piece]]) -> list[WideJoint]:
        """Those in a block of the overview, as far as they lie in the part that it decides."""
        block, own, pieces = task
        return find_wide_joints(assembled(block, pieces), own, self.backend)

    def _maps(self, windows: list[Window], pixels: list[Pixels]) -> list[Maps]:
        maps = _predict(self.backend, pixels)
        if not self._borrowed:
            return maps
        if self._read is not self._read_plain:  # the shipped model wants no enhancement
            pixels = [self._read_plain(window) for window in windows]
        pairs = zip(maps, _predict(self._borrowed, pixels), strict=True)
        return [np.stack([own[0], borrowed[1]]) for own, borrowed in pairs]

    def _packed(self, maps: Maps | None, valid: NDArray[np.bool_]) -> bytes:
        bands = np.zeros((1 + self._plan.cover, *valid.shape), np.uint8)
        for index, probability in enumerate(() if maps is None else maps[: len(bands)]):
            bands[index] = cv2.LUT(cv2.convertScaleAbs(probability, alpha=CERTAIN), _STORED[index])
        np.copyto(bands, NODATA, where=~valid)
        packed = zstandard.ZstdCompressor(1, write_checksum=True).compress(bands.data)
        return bytes(memoryview(packed))  # zstandard's own bytes keep the whole tile's memory


def unpacked(packed: bytes, rows: int, columns: int) -> NDArray[np.uint8]:
    """A tile's stored values: bands, by rows, by columns."""
    return np.frombuffer(zstandard.decompress(packed), np.uint8).reshape(-1, rows, columns)


def _predict(backend: Backend, tiles: list[Pixels]) -> list[Maps]:
    answers = backend.predict([padded(filled(tile), backend.shape) for tile in tiles])
    shapes = (tile.valid.shape for tile in tiles)
    return [maps[:, :rows, :columns] for maps, (rows, columns) in zip(answers, shapes, strict=True)]


def _digest(pixels: Pixels) -> bytes:
    digest = hashlib.sha256(np.ascontiguousarray(pixels.rgb).data)
    digest.update(np.packbits(pixels.valid).data)
    return digest.digest()
