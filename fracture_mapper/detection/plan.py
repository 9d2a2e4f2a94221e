"""A plan says how one image is to be run through one model: at what scale, and in what tiles."""

from __future__ import annotations

from dataclasses import dataclass

from fracture_mapper.core.progress import Progress
from fracture_mapper.detection.resolution import find_working_pixel
from fracture_mapper.detection.tiling import Axis
from fracture_mapper.io.face_tags import SHADE
from fracture_mapper.io.imagery import Imagery
from fracture_mapper.models.file import Model, load_model
from fracture_mapper.operations.common import MODEL


@dataclass(frozen=True)
class Plan:
    working_pixel: float  # in the image's pixels
    rows: Axis  # of the working grid
    columns: Axis
    cover: bool
    wide_joints: bool

    @property
    def tile_shape(self) -> tuple[int, int]:
        return self.rows.tile, self.columns.tile

    @property
    def tile_count(self) -> int:
        return len(self.rows.starts) * len(self.columns.starts)


def plan_detection(
    imagery: Imagery,
    model: Model,
    progress: Progress,
    *,
    cover: bool = True,
    tile_size: int | None = None,
    working_pixel: float | None = None,
) -> Plan:
    # A model that marks a crack's full width, or someone else's, sees the pixels as they are:
    # its marks have a size that matters, and nothing says what scale it expects.
    marks_centrelines = model.target == "centreline"
    if working_pixel is None:
        working_pixel = find_working_pixel(imagery, progress) if marks_centrelines else 1.0
    grid = imagery.grid.reduced(working_pixel)
    sides = model.fixed_shape or (tile_size or model.tile,) * 2
    rows, columns = (
        Axis.cover(length, side, model.overlap, fixed=model.fixed_shape is not None)
        for length, side in zip((grid.height, grid.width), sides, strict=True)
    )
    # Cover is told by its colours, so in a grey scan it would be found anywhere.
    cover = cover and SHADE not in imagery.tags and cover_model(model).has_cover
    return Plan(working_pixel, rows, columns, cover, wide_joints=marks_centrelines)


def cover_model(model: Model) -> Model:
    """The model itself if it finds cover, or else the shipped one."""
    return model if model.has_cover else load_model(str(MODEL.default))
