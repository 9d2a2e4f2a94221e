"""The steps from a scene to its dense cloud, each done for every photo before the next begins."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fracture_mapper.core.arrays import Floats, Indices
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.progress import Progress
from fracture_mapper.surfaces.cameras.scene import Camera, PhotoScene
from fracture_mapper.surfaces.stereo.exposure import levels, thumbnail_of
from fracture_mapper.surfaces.stereo.fusion import agreed, best_seen, coarseness
from fracture_mapper.surfaces.stereo.matching import depth_map, parallax_of
from fracture_mapper.surfaces.stereo.partners import choose_partners, overlapping
from fracture_mapper.surfaces.stereo.pinholes import (
    Bytes,
    pinhole,
    pixel_grid,
    points_of,
    undistorted,
)
from fracture_mapper.surfaces.stereo.store import Store, for_each
from fracture_mapper.surfaces.stereo.texture import texture_of

_POINT = np.dtype([("step", "f4", 3), ("rgb", "u1", 3)])  # the step from its camera
_WITNESSES = 8
_OWN_PLACE = 0.1  # of the usual baseline: a photo from nearer than this is no witness
_OUTLINE_STEP = 24  # px
_CUBE = 200  # px: photos that have rock in the same cube of this side may overlap
_SAMPLE = 40_000
_FEWEST_POINTS = 1000


def densify(progress: Progress, scene: PhotoScene, folder: Path) -> Dense:
    """What `folder` holds from an earlier call with the same scene is not done again."""
    folder.mkdir(parents=True, exist_ok=True)
    dense = Dense(scene, Store(folder))
    dense.make(progress)
    if dense.count < _FEWEST_POINTS:
        raise InputError(
            f"No surface could be matched between the photos in {scene.cameras[0].photo.parent}; "
            "take sharp photos that overlap by two thirds, stepping sideways between them."
        )
    return dense


@dataclass(frozen=True)
class Sample:
    """Some of a cloud's points, chosen at random."""

    points: Floats
    photos: Indices  # that gave them
    spacings: Floats  # between the points there


@dataclass(frozen=True)
class Dense:
    """A scene's depth maps and fused points, which stay on disk. Photos go by their numbers."""

    scene: PhotoScene
    store: Store

    def make(self, progress: Progress) -> None:
        everyone = range(len(self.scene.cameras))

        def step(kind: str, task: Callable[[int], None], label: str, *span: float) -> None:
            numbers = [number for number in everyone if not self.store.has(kind, number)]
            with progress.part(*span):
                for_each(progress, label, self.scene, task, numbers)

        step("texture", self._prepare, "Reading the photos", 0, 0.1)
        _ = self._partners, self.levels  # here, and not once in each thread
        step("matched", self._match, "Matching the photos", 0.1, 0.7)
        step("nearness", self._check, "Checking the depths", 0.7, 0.85)
        _ = self._rivals
        step("points", self._fuse, "Fusing the points", 0.85, 1)

    def chunks(
        self, progress: Progress, label: str, sparsest: float = math.inf
    ) -> Iterator[tuple[Floats, Bytes]]:
        """The places and colours of each photo's points, less any that are further apart."""
        for number in progress.track(np.flatnonzero(self._counts).tolist(), label):
            camera, points = self.pinholes[number], self.store.load("points", number)
            points = points[points["step"] @ camera.rotation[2] < sparsest * camera.lens.focal]
            if len(points):
                yield camera.position + points["step"], points["rgb"]

    @property
    def count(self) -> int:
        return sum(self._counts)

    @property
    def unmatched(self) -> list[Path]:
        """The photos that gave no depth."""
        pairs = zip(self.scene.cameras, self.outlines, strict=True)
        return [camera.photo for camera, outline in pairs if not len(outline)]

    @cached_property
    def sample(self) -> Sample:
        rng, parts = np.random.default_rng(0), []
        for number, camera in enumerate(self.pinholes):
            steps = self.store.load("points", number)["step"]
            wanted = min(len(steps) * _SAMPLE // self.count, len(steps))
            steps = steps[rng.choice(len(steps), wanted, replace=False)]
            spacings = steps @ camera.rotation[2] / camera.lens.focal
            parts.append((camera.position + steps, np.full(wanted, number), spacings))
        return Sample(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def spacing(self) -> float:
        """The usual distance between neighbouring points."""
        return float(np.median(self.sample.spacings))

    @cached_property
    def ground_pixel(self) -> float:
        """The usual size on the rock of a pixel of the photos."""
        pairs = zip(self.pinholes, self.scene.cameras, strict=True)
        scales = np.array([small.lens.focal / full.lens.focal for small, full in pairs])
        return float(np.median(self.sample.spacings * scales[self.sample.photos]))

    @cached_property
    def pinholes(self) -> tuple[Camera, ...]:
        return tuple(map(pinhole, self.scene.cameras))

    @cached_property
    def levels(self) -> Floats:
        """Each photo's red, green, blue and sharpness, as factors of the usual."""
        return levels(self.scene, self._overlaps, self.thumbnail)

    @cached_property
    def outlines(self) -> list[Floats]:
        """For each photo, a few points from all over the rock that it shows."""
        found = []
        for number, camera in enumerate(self.pinholes):
            nearness = self.nearness(number)[::_OUTLINE_STEP, ::_OUTLINE_STEP]
            points = points_of(camera, *pixel_grid(camera, _OUTLINE_STEP), nearness)
            found.append(points[np.isfinite(nearness)])
        return found

    def nearness(self, number: int) -> Floats:
        return self.store.load("nearness", number)

    def thumbnail(self, number: int) -> Bytes:
        return self.store.load("thumbnail", number)

    def parallax(self, number: int) -> float:
        partners = [self.pinholes[other] for other in self._partners[number]]
        return parallax_of(self.pinholes[number], partners) if partners else 1.0

    def _prepare(self, number: int) -> None:
        photo, present = undistorted(self.scene.cameras[number])
        self.store.save("thumbnail", number, thumbnail_of(photo, present))
        self.store.save("texture", number, texture_of(photo, present))

    def _match(self, number: int) -> None:
        own, *partners = (
            (self.pinholes[photo], self.store.load("texture", photo))
            for photo in (number, *self._partners[number])
        )
        nearness, sure = depth_map(own, partners, self.scene.points[self.scene.seen[number]])
        self.store.save("sure", number, sure)
        self.store.save("matched", number, nearness)

    def _check(self, number: int) -> None:
        camera, parallax, load = self.pinholes[number], self.parallax(number), self.store.load
        witnesses = [
            (self.pinholes[other], load("matched", other))
            for other in dict.fromkeys([*self._partners[number], *self._overlaps[number].tolist()])
            if parallax_of(camera, [self.pinholes[other]]) > _OWN_PLACE * parallax
        ][:_WITNESSES]
        nearness = agreed(
            camera, load("matched", number), load("sure", number), parallax, witnesses
        )
        self.store.save("coarseness", number, coarseness(camera, nearness))
        self.store.save("nearness", number, nearness)

    def _fuse(self, number: int) -> None:
        def maps(photo: int) -> tuple[Camera, Floats, Floats]:
            return self.pinholes[photo], self.nearness(photo), self.store.load("coarseness", photo)

        camera, nearness, _ = own = maps(number)
        rows, columns = best_seen(own, self.parallax(number), map(maps, self._rivals[number]))
        colours = undistorted(self.scene.cameras[number])[0][rows, columns]
        places = points_of(
            camera, columns.astype(float), rows.astype(float), nearness[rows, columns]
        )
        points = np.empty(len(rows), _POINT)
        points["step"] = places - camera.position
        points["rgb"] = np.minimum(colours / self.levels[number, :3] + 0.5, 255)
        self.store.save("points", number, points)

    @cached_property
    def _overlaps(self) -> list[Indices]:
        return overlapping(self.scene.seen)

    @cached_property
    def _partners(self) -> list[list[int]]:
        return [choose_partners(self.scene, *photo) for photo in enumerate(self._overlaps)]

    @cached_property
    def _rivals(self) -> list[Indices]:
        """The photos that overlap each, whether or not they have tie points in common."""
        sizes = [
            np.median(camera.local(outline)[:, 2]) / camera.lens.focal
            for camera, outline in zip(self.pinholes, self.outlines, strict=True)
            if len(outline)
        ]
        side = _CUBE * np.median(sizes or 1)
        cubes = [np.unique(outline // side, axis=0) for outline in self.outlines]
        numbers = np.unique(np.vstack(cubes), axis=0, return_inverse=True)[1]
        return overlapping(np.split(numbers, np.cumsum([len(part) for part in cubes])[:-1]))

    @cached_property
    def _counts(self) -> list[int]:
        return [len(self.store.load("points", number)) for number in range(len(self.pinholes))]
