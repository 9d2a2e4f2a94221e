"""Tie points that are worked out and not found in photos, for quick tests of placing."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from fracture_mapper.core.progress import Progress
from fracture_mapper.io.control import Control, KnownPlace
from fracture_mapper.io.photo_tags import PhotoTags
from fracture_mapper.io.photos import Photo
from fracture_mapper.surfaces.cameras.fitting import similarity
from fracture_mapper.surfaces.cameras.placing import place
from fracture_mapper.surfaces.cameras.scene import Camera, Lens, PhotoScene
from fracture_mapper.surfaces.cameras.ties import TiedScene

LENS = Lens(1200, 900, 1000.0, (599.5, 449.5), (-0.05, 0.02, 0, 0, 0))
FILE = Path("survey.csv")


@dataclass
class Survey:
    cameras: list
    points: np.ndarray

    @classmethod
    def of(cls, positions, targets, points, up):
        cameras = []
        for number, (position, target) in enumerate(zip(positions, targets, strict=True)):
            forward = (target - position) / np.linalg.norm(target - position)
            right = np.cross(forward, up) / np.linalg.norm(np.cross(forward, up))
            turn = np.array([right, np.cross(forward, right), forward])
            cameras.append(Camera(Path(f"{number}.jpg"), LENS, turn, position))
        return cls(cameras, points)

    @classmethod
    def of_a_wall(cls, heights=(4, 16), wander=0.5):
        """Rows of five photos, 20 m south of a rough wall that is 40 m long."""
        rng = np.random.default_rng(0)
        positions = np.array([(x, -20.0, z) for z in heights for x in range(-12, 13, 6)])
        positions += rng.normal(0, wander, positions.shape)
        targets = positions * (0.7, 0, 0.3) + (0, 0, 7)
        points = rng.uniform((-20, -2, 0), (20, 2, 20), (500, 3))
        return cls.of(positions, targets, points, (0, 0, 1))

    @classmethod
    def of_a_pavement(cls):
        """Three strips that look straight down from 40 m, which say little of the lens."""
        rng = np.random.default_rng(0)
        positions = np.array([(x, y, 40.0) for x in (-20, 0, 20) for y in range(-24, 25, 12)])
        points = rng.uniform((-40, -40, 0), (40, 40, 0.2), (700, 3))
        return cls.of(positions, positions * (1, 1, 0), points, (0, 1, 0))

    @property
    def positions(self):
        return np.array([camera.position for camera in self.cameras])

    def seen(self, camera, points):
        local = camera.local(points)
        within = np.abs(local[:, :2]) < local[:, 2:] * (0.58, 0.43)
        return np.flatnonzero(within.all(axis=1))

    def at_cameras(self, places, source=FILE, accuracy=None):
        known = (
            KnownPlace(camera.photo.name, place, camera.photo, {}, accuracy)
            for camera, place in zip(self.cameras, places, strict=True)
        )
        return Control(source, None, tuple(known))

    def marked(self, points):
        known = [KnownPlace(f"P{n}", np.array(point, float)) for n, point in enumerate(points)]
        for camera in self.cameras:
            for number in self.seen(camera, np.array(points)):
                known[number].marks[camera.photo] = tuple(camera.pixels(known[number].place))
        return Control(FILE, None, tuple(known))

    def placed(self, control, gimbal=False, orientation=1, focal=2 / 3, seed=0, ripple=0.0):
        """From a start in other units and axes, with no distortion. The warnings come too.

        `ripple` is pixels of a distortion that the lens model cannot follow.
        """
        rng, photos, pixels = np.random.default_rng(seed), [], []
        seen = tuple(self.seen(camera, self.points) for camera in self.cameras)
        for camera, own in zip(self.cameras, seen, strict=True):
            zenith = tuple(camera.rotation[:, 2]) if gimbal else None
            tags = PhotoTags(focal=focal, orientation=orientation, zenith=zenith)
            photos.append(Photo(camera.photo, camera.photo.name, (1200, 900), "", tags))
            at = camera.pixels(self.points[own])
            out = (at - LENS.centre) / 750
            at += ripple * out * np.sin(9 * np.linalg.norm(out, axis=1, keepdims=True))
            pixels.append(at + rng.normal(0, 0.2, (len(own), 2)))
        plain = replace(LENS, distortion=(0, 0, 0, 0, 0))
        scene = PhotoScene(
            tuple(replace(own, lens=plain) for own in self.cameras), self.points, seen
        )
        tied = TiedScene(scene, tuple(pixels), np.zeros(len(seen), int))
        tied = tied.only(tied.views() > 1).moved(0.3, Rotation.random(rng=rng).as_matrix(), 5.0)
        progress = Progress()
        return place(progress, tied, photos, control), " ".join(progress.warnings)

    def turn(self, placement):
        """The most that any camera is turned from the truth, in degrees."""
        both = zip(placement.scene.cameras, self.cameras, strict=True)
        turns = Rotation.from_matrix([found.rotation.T @ true.rotation for found, true in both])
        return np.degrees(turns.magnitude().max())

    def scale(self, placement):
        found = np.array([camera.position for camera in placement.scene.cameras])
        return similarity(self.positions, found).scale
