"""Drawing a mesh: the pixels that each triangle covers, with their depths and colours."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fracture_mapper.core.arrays import Floats, batches, spread
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.vectors import cross, norm
from fracture_mapper.io.clouds.mesh import (
    Mesh,
    colours_at,
    in_batches,
    read_texture,
    weighted_median,
)
from fracture_mapper.surfaces.shading import RELIEF, Shading
from fracture_mapper.surfaces.view import FaceView

_LEAST_SIDE_PX = 256  # of the image of a mesh so coarse that its vertices would give fewer
# Longer edges are halved, which bounds the memory, and lets a triangle bend as it is unrolled.
_LONGEST_EDGE_PX, _UNROLLED_EDGES_PX = 256, (2, 32)
_SHRINK_FROM = 1.5  # texels in a pixel; finer textures are averaged first, or they would sparkle
_SEAM_PX = 1e-6


def mesh_detail(mesh: Mesh, view: FaceView, shading: Shading) -> float:
    """The size in metres of its texture's pixels, or else the spacing of its vertices."""
    textured = [(name, among) for name, among in mesh.by_texture() if name]
    if shading.kind == RELIEF or not textured:
        return min(view.spacing, _metres(view) * float(np.sqrt(mesh.areas.sum())) / _LEAST_SIDE_PX)
    sizes, areas = np.transpose([(mesh.texel(*own), mesh.areas[own[1]].sum()) for own in textured])
    return _metres(view) * weighted_median(sizes, areas)


def mesh_pixels(
    progress: Progress, mesh: Mesh, view: FaceView, shading: Shading, pixel_size: float
) -> Iterator[tuple[Floats, Floats]]:
    """Right, up and depth at the middle of each pixel of each triangle, and the colour there."""
    pixel, done = pixel_size / _metres(view), 0.0  # in the mesh's units
    longest = pixel * _LONGEST_EDGE_PX
    if view.sweep:
        steps = (np.diff(curve.stations)[0] for curve in (view.sweep.line, view.sweep.section))
        longest = pixel * float(np.clip(min(steps) / pixel_size, *_UNROLLED_EDGES_PX))
    for name, among in mesh.by_texture():
        texture = None
        if shading.kind == RELIEF:
            shades = None
        elif name and mesh.uv is not None:
            shrink = pixel / mesh.texel(name, among)
            texture, shades = read_texture(name, shrink if shrink > _SHRINK_FROM else 1), mesh.uv
        elif mesh.textures or mesh.colours is None:
            continue  # no photo saw them
        else:
            shades = shading.scaled(mesh.colours)[mesh.triangles]
        for some in in_batches(among[mesh.areas[among] > 0]):
            own = np.zeros((len(some), 3, 1)) if shades is None else shades[some]
            for corners in _halved(np.dstack([mesh.corners(some), own]), longest):
                for values in _filled(_in_pixels(corners, view, pixel_size), view, pixel_size):
                    progress.progress(done, "Drawing the mesh")
                    seen = values[:, 3:]
                    yield values[:, :3], seen if texture is None else colours_at(texture, seen)
                sides = corners[:, 1:, :3] - corners[:, :1, :3]
                area = norm(np.cross(sides[:, 0], sides[:, 1])).sum() / 2
                done = min(done + area / mesh.areas.sum(), 1)


def _metres(view: FaceView) -> float:
    """In one of the cloud's units."""
    return float(np.cbrt(abs(np.linalg.det(view.matrix))))


def _halved(corners: Floats, longest: float) -> Iterator[Floats]:
    """Triangles, as n x 3 corners x (x, y, z and other values), cut until their edges are short."""
    waiting = [corners]
    while waiting:
        corners = waiting.pop()
        edges = norm(np.roll(corners[..., :3], -1, axis=1) - corners[..., :3])
        long = edges.max(axis=1, initial=0) > longest
        if not long.all():
            yield corners[~long]
        if long.any():
            order = (edges[long].argmax(axis=1)[:, None] + np.arange(3)) % 3
            a, b, c = np.take_along_axis(corners[long], order[..., None], 1).swapaxes(0, 1)
            halves = np.concatenate([np.stack([end, (a + b) / 2, c], axis=1) for end in (a, b)])
            waiting += [halves[some] for some in in_batches(np.arange(len(halves)))]


def _in_pixels(corners: Floats, view: FaceView, pixel_size: float) -> Floats:
    """The triangles that are in view, with a column and a row in place of x and y."""
    seen = view.project(corners[..., :3].reshape(-1, 3)).reshape(-1, 3, 3)
    low, high = seen[..., :2].min(axis=1), seen[..., :2].max(axis=1)
    kept = ((high >= view.low) & (low <= view.high)).all(axis=1)
    if view.sweep:  # one across the ends of a closed line would be drawn right across the image
        kept &= (high - low).max(axis=1) < _LONGEST_EDGE_PX * pixel_size
    seen[..., :2] = (seen[..., :2] - (view.low[0], view.high[1])) / (pixel_size, -pixel_size)
    return np.asarray(np.dstack([seen, corners[..., 3:]])[kept])


def _filled(corners: Floats, view: FaceView, pixel_size: float) -> Iterator[Floats]:
    """Each value of the corners at the middle of every pixel inside them, row by row."""
    sides = corners[:, 1:] - corners[:, :1]
    area = cross(sides[:, 0], sides[:, 1])
    top = np.ceil(corners[..., 1].min(axis=1) - 0.5)
    rows = np.where(np.abs(area) > 1e-9, np.floor(corners[..., 1].max(axis=1) + 0.5) - top, 0)
    sizes = np.abs(area) / 2 + rows
    for some in filter(len, batches(sizes.astype(int))):
        some = some[rows[some] > 0]
        own, (first, second) = corners[some], sides[some].swapaxes(0, 1)
        across = (first * second[:, 1:2] - second * first[:, 1:2]) / area[some, None]
        down = (second * first[:, :1] - first * second[:, :1]) / area[some, None]
        triangle, rank = spread(rows[some].astype(int))
        y = top[some][triangle] + rank + 0.5
        left, right = _span(own[triangle, :, :2], y)
        x = np.ceil(left - 0.5 - _SEAM_PX) + 0.5
        starts = own[triangle, 0]
        starts += (x - starts[:, 0])[:, None] * across[triangle]
        starts += (y - starts[:, 1])[:, None] * down[triangle]
        row, step = spread(np.maximum(np.floor(right + _SEAM_PX - x) + 1, 0).astype(int))
        values = starts[row] + step[:, None] * across[triangle[row]]
        values[:, :2] = values[:, :2] * (pixel_size, -pixel_size) + (view.low[0], view.high[1])
        if len(values):
            yield values


def _span(corners: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Where a row enters and leaves its triangle."""
    step = np.roll(corners, -1, axis=1) - corners
    share = (y[:, None] - corners[..., 1]) / np.where(step[..., 1] == 0, np.nan, step[..., 1])
    x = np.where(
        np.abs(share - 0.5) <= 0.5 + _SEAM_PX, corners[..., 0] + share * step[..., 0], np.nan
    )
    return np.nan_to_num(np.fmin.reduce(x, 1), nan=1), np.nan_to_num(np.fmax.reduce(x, 1), nan=0)
