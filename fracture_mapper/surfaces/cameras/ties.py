"""Ties are the places in the photos where each sparse point is seen."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fracture_mapper.core.arrays import Flags, Floats, Indices, ranks, sums
from fracture_mapper.geometry.vectors import norm, unit
from fracture_mapper.surfaces.cameras.scene import PhotoScene

_CELLS, _IN_A_CELL = 8, 12  # each way across a photo; more ties than these only cost time
_STRAY = 12  # times the median miss
_LEAST_PARALLAX_DEG = 1.0


@dataclass(frozen=True)
class TiedScene:
    """A scene with its evidence."""

    scene: PhotoScene
    pixels: tuple[Floats, ...]  # for each camera, where it sees each point of `scene.seen`
    lenses: Indices  # for each camera, a number from 0 that those with the same lens share
    marked: int = 0  # how many of the points, from the first, are control points

    def misses(self) -> list[Floats]:
        """For each camera, the steps from where its points fall to where they are seen."""
        scene = self.scene
        views = zip(scene.cameras, scene.seen, self.pixels, strict=True)
        return [pixels - camera.pixels(scene.points[seen]) for camera, seen, pixels in views]

    def views(self) -> Indices:
        """How many photos show each point."""
        return np.bincount(np.concatenate(self.scene.seen), minlength=len(self.scene.points))

    def parallax(self) -> Floats:
        """The angle in degrees between each point's two views, or a like spread of more."""
        scene, point = self.scene, np.concatenate(self.scene.seen)
        views = zip(scene.cameras, scene.seen, strict=True)
        rays = np.concatenate([unit(scene.points[seen] - own.position) for own, seen in views])
        total = np.column_stack([sums(point, part, scene.points) for part in rays.T])
        return np.asarray(np.degrees(2 * np.arccos(np.minimum(norm(total) / self.views(), 1))))

    def only(self, kept: Flags) -> TiedScene:
        """With some of the points."""
        scene, numbers = self.scene, np.cumsum(kept) - 1
        seen = tuple(numbers[own[kept[own]]] for own in scene.seen)
        pixels = tuple(at[kept[own]] for at, own in zip(self.pixels, scene.seen, strict=True))
        scene = replace(scene, points=scene.points[kept], seen=seen)
        return TiedScene(scene, pixels, self.lenses, int(kept[: self.marked].sum()))

    def without_strays(self) -> TiedScene:
        """Less the tie points that are false matches, or whose distance is hardly known."""
        scene, misses = self.scene, norm(np.concatenate(self.misses()))
        views = zip(scene.cameras, scene.seen, strict=True)
        depths = np.concatenate([camera.local(scene.points[seen])[:, 2] for camera, seen in views])
        wrong = (depths <= 0) | (misses > max(_STRAY * float(np.median(misses)), 1))
        kept = self.parallax() > _LEAST_PARALLAX_DEG
        kept[np.concatenate(scene.seen)[wrong]] = False
        kept[: self.marked] = True
        return self.only(kept)

    def thinned(self) -> TiedScene:
        """With the most seen points in each part of each photo."""
        scene, views = self.scene, self.views()
        kept = np.zeros(len(scene.points), bool)
        for camera, seen, pixels in zip(scene.cameras, scene.seen, self.pixels, strict=True):
            cells = np.abs(_CELLS * pixels / (camera.lens.width, camera.lens.height)).astype(int)
            cell = cells @ (1, _CELLS)
            order = np.lexsort((-views[seen], cell))
            kept[seen[order[ranks(np.bincount(cell)) < _IN_A_CELL]]] = True
        return self.only(kept)

    def moved(self, scale: float, turn: Floats, shift: Floats) -> TiedScene:
        return replace(self, scene=self.scene.moved(scale, turn, shift))
