"""A cut on a bend and a horseshoe tunnel, each cut by planted joints.

The geometry is written out here, apart from the product's, so that the tests check it.
"""

from dataclasses import dataclass

import contourpy
import numpy as np
import shapely
from pyogrio import raw

from tests.files import UTM
from tests.slopes import SITE, pole


@dataclass(frozen=True)
class Bend:
    """Rock beside a line that leaves SITE toward the east and turns left. Points on it are given
    by their chainage, and by v, which runs up the cut or round the tunnel."""

    radius: float = 12.0
    length: float = 14.0
    height: float = 4.0  # the range of v
    roughness: float = 0.05

    def section(self, v):
        """Metres right of the line and above it, and the way out of the rock: a 70° cut."""
        dip = np.radians(70)
        return -2 - v * np.cos(dip), v * np.sin(dip), np.sin(dip), np.cos(dip)

    def level(self, chainage):
        return 0 * chainage

    def beside(self, chainage, right, up):
        turn, reach = chainage / self.radius, self.radius + right
        east, north = reach * np.sin(turn), self.radius - reach * np.cos(turn)
        return SITE + np.stack([east, north, up + self.level(chainage)], axis=-1)

    def space(self, chainage, v):
        right, up, out_right, out_up = self.section(v)
        bumps = np.sin(2.1 * chainage + 0.9 * v) + np.sin(2.6 * v - 1.1 * chainage + 1)
        depth = self.roughness * bumps
        return self.beside(chainage, right + depth * out_right, up + depth * out_up)

    def lattice(self, step):
        return np.meshgrid(
            *(np.linspace(0, n, round(n / step)) for n in (self.length, self.height))
        )

    def area(self):
        down, along = np.gradient(self.space(*self.lattice(0.02)), axis=(0, 1))
        return np.linalg.norm(np.cross(down, along), axis=-1)[1:, 1:].sum()

    def traces(self, joint, spacing, shortest=1.5):
        """The lines in space in which parallel joints cut the rock."""
        chainage, v = (values[3:-3, 3:-3] for values in self.lattice(0.04))
        offsets = (self.space(chainage, v) - SITE) @ pole(*joint)
        contours = contourpy.contour_generator(chainage, v, offsets)
        levels = np.arange(offsets.min() + 0.6 * spacing, offsets.max(), spacing)
        lines = [self.space(*part.T) for level in levels for part in contours.lines(level)]
        return [line for line in lines if length_of(line) >= shortest]

    def cloud(self, count, joints=(), noise=0.002, half_width=0.012):
        """Random points, and their 8-bit colours: mottled rock with dark open joints."""
        random = np.random.default_rng(0)
        xyz = self.space(*random.random((2, count)) * [[self.length], [self.height]])
        shade = 1 + 0.06 * np.sin((xyz - SITE) @ random.normal(0, 9, (3, 5))).sum(axis=1) / 2
        shade += random.normal(0, 0.04, count)
        for joint, spacing in joints:
            offsets = (xyz - SITE) @ pole(*joint) / spacing
            distance = np.abs(offsets - np.round(offsets)) * spacing
            shade *= 1 - 0.85 * np.exp(-((distance / half_width) ** 4))
        colours = np.clip(shade[:, None] * [168, 156, 140], 0, 255).astype(np.uint8)
        return xyz + random.normal(0, noise, xyz.shape), colours

    def floor(self, count, half_width=2.0):
        chainage, share = np.random.default_rng(1).random((2, count))
        return self.beside(chainage * self.length, (2 * share - 1) * half_width, 0 * share)

    def write_line(self, path, backward=False, vertices=8, right=0.0):
        """As it might be drawn: in a few straight pieces, which run on past the rock."""
        chainage = np.linspace(-1, self.length + 1, vertices)[:: -1 if backward else 1]
        line = shapely.LineString(self.beside(chainage, right, 0 * chainage)[:, :2])
        raw.write(path, shapely.to_wkb([line]), [], [], geometry_type="LineString", crs=UTM)
        return path


@dataclass(frozen=True)
class Horseshoe(Bend):
    """Upright walls 1.5 m high under an arch 4 m wide, going down at one in eight."""

    radius: float = 25.0
    length: float = 12.0
    height: float = 3 + 2 * np.pi

    def section(self, v):
        turn = np.clip((v - 1.5) / 2, 0, np.pi)
        up = np.minimum(np.minimum(v, self.height - v), 1.5) + 2 * np.sin(turn)
        return -2 * np.cos(turn), up, np.cos(turn), -np.sin(turn)

    def level(self, chainage):
        return -chainage / 8


def length_of(points):
    return np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
