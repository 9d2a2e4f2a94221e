"""Control points are found in the scene from their marks in the photos."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, islice
from pathlib import Path

import numpy as np

from fracture_mapper.core.arrays import Floats
from fracture_mapper.core.errors import listed
from fracture_mapper.core.progress import Progress
from fracture_mapper.geometry.frame import UPRIGHT
from fracture_mapper.geometry.vectors import norm, unit
from fracture_mapper.io.control import KnownPlace
from fracture_mapper.io.photos import Photo
from fracture_mapper.surfaces.cameras.scene import Camera
from fracture_mapper.surfaces.cameras.ties import TiedScene

Marks = list[tuple[Camera, Floats]]

_STRAY = 0.004  # of the photo's width: 20 pixels of 5,000, more than a careless click
_NEAR_PX = 4
_MOST_PAIRS = 100


def with_marks(
    progress: Progress, tied: TiedScene, known: Sequence[KnownPlace], photos: Mapping[Path, Photo]
) -> tuple[TiedScene, list[KnownPlace]]:
    """The scene with the control points that can be found in it, and which those are."""
    scene = tied.scene
    cameras = {camera.photo: camera for camera in scene.cameras}

    def marks(point: KnownPlace, as_shown: bool) -> Marks:
        return [
            (cameras[path], _as_stored(pixel, photos[path]) if as_shown else np.array(pixel))
            for path, pixel in point.marks.items()
            if path in cameras
        ]

    # Some programs count pixels in a photo as it is stored, and some as it is shown.
    both = ([_agreeing(marks(point, as_shown)) for point in known] for as_shown in (False, True))
    agreeing = max(both, key=lambda points: sum(map(len, points)))
    found = [(point, own) for point, own in zip(known, agreeing, strict=True) if own]
    if lost := [point.name for point, own in zip(known, agreeing, strict=True) if not own]:
        progress.warn(
            f"Control points were left out that lack two marks that agree: {listed(lost)}."
        )
    if strays := [
        f"{point.name} in {photos[path].name}"
        for point, own in found
        for path in point.marks
        if path in cameras and all(camera.photo != path for camera, _ in own)
    ]:
        progress.warn(f"Marks were left out that disagree with the others: {listed(strays)}.")
    seen, pixels = [], []
    for camera, tie_points, tie_pixels in zip(scene.cameras, scene.seen, tied.pixels, strict=True):
        here = {n: at for n, (_, own) in enumerate(found) for by, at in own if by is camera}
        seen.append(np.concatenate([np.array(list(here), int), tie_points + len(found)]))
        pixels.append(np.vstack([*here.values(), tie_pixels]))
    points = np.vstack([*(_crossing(own) for _, own in found), scene.points])
    scene = replace(scene, points=points, seen=tuple(seen))
    return TiedScene(scene, tuple(pixels), tied.lenses, len(found)), [point for point, _ in found]


def _as_stored(pixel: tuple[float, float], photo: Photo) -> Floats:
    turn = np.array(UPRIGHT[photo.tags.orientation]) * [[1, -1], [-1, 1]]  # rows count down
    middle = (np.array(photo.size) - 1) / 2
    return np.asarray((pixel - np.abs(turn) @ middle) @ turn + middle)


def _crossing(marks: Marks) -> Floats:
    """The place nearest to all the marks' rays."""
    rays = unit(np.array([camera.rays(pixel) for camera, pixel in marks]))
    across = np.eye(3) - rays[:, :, None] * rays[:, None]
    pulls = sum(own @ camera.position for own, (camera, _) in zip(across, marks, strict=True))
    return np.asarray(np.linalg.lstsq(across.sum(axis=0), pulls)[0])


def _agreeing(marks: Marks) -> Marks:
    """The most marks that are of one place, or none if no two are."""

    def near(place: Floats) -> Marks:
        return [
            (camera, pixel)
            for camera, pixel in marks
            if camera.local(place)[2] > 0
            and norm(camera.pixels(place) - pixel) < max(_STRAY * camera.lens.width, _NEAR_PX)
        ]

    pairs = islice(combinations(marks, 2), _MOST_PAIRS)
    most = max((near(_crossing(list(pair))) for pair in pairs), key=len, default=[])
    return most if len(most) > 1 else []
