"""A synthetic face of blocky rock, whose joints are known, as a cloud or as a DSM.

Three sets cut the rock into blocks, and those in front of the slope have fallen, with some more or
fewer by chance. What is left shows only joint faces, overhangs among them. As in `tests.slopes`,
x and y are metres right and up from the lower left of the face, or east and north in plan.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy import ndimage

from tests.slopes import SITE, Slope, pole

SETS = (((30, 180), 0.5), ((75, 130), 0.7), ((80, 230), 0.6))


@dataclass
class Blocky:
    sets: tuple = SETS  # three of ((dip, dip direction), spacing)
    face: tuple | None = (60, 180)
    width: float = 8.0
    height: float = 6.0
    missing: float = 0.5  # how ragged the slope is, in spacings
    uneven: float = 0.0  # each joint is out of its place by up to this share of the spacing
    waviness: float = 0.0  # root mean square, in metres, over wavelengths of 0.1 to 1.5 m
    seed: int = 0

    @property
    def slope(self):
        """For writing a DSM of it: `slope.write_dsm(path, depths(cell), cell)`."""
        return Slope(lambda x, y: self._depths(x, y), self.face, self.width, self.height)

    @cached_property
    def poles(self):
        return np.array([pole(*plane) for plane, _ in self.sets])

    @cached_property
    def levels(self):
        """For each set, how far its joints are along its pole."""
        rng, deep = np.random.default_rng(self.seed), 3 * max(s for _, s in self.sets)
        box = list(product((-deep, self.width + deep), (-deep, self.height + deep), (-deep, deep)))
        levels = []
        for along, (_, spacing) in zip(
            self.poles @ (box @ self.slope.axes).T, self.sets, strict=True
        ):
            even = np.arange(along.min() - spacing, along.max() + 2 * spacing, spacing)
            levels.append(even + spacing * self.uneven * rng.uniform(-1, 1, len(even)))
        return levels

    @cached_property
    def faces(self):
        """Each exposed side of a block: its set, a corner and two edges, east, north and up."""
        back, found = np.linalg.inv(self.poles).T, []
        for axis in range(3):
            index = np.argwhere(np.diff(self._standing, axis=axis))
            index[:, axis] += 1
            low = np.column_stack([self.levels[i][index[:, i]] for i in range(3)])
            edges = [
                np.diff(self.levels[i])[index[:, i], None] * back[i] for i in range(3) if i != axis
            ]
            found.append((np.full(len(index), axis), low @ back, *edges))
        member, corner, u, v = map(np.concatenate, zip(*found, strict=True))
        x, y, _ = self.slope.axes @ (corner + (u + v) / 2).T
        shown = (x > 0) & (x < self.width) & (y > 0) & (y < self.height)
        return member[shown], corner[shown], u[shown], v[shown]

    @property
    def area(self):
        return np.linalg.norm(np.cross(*self.faces[2:]), axis=1).sum()

    def cloud(self, count, noise=0.003, bushes=0, rubble=0, seed=0):
        """Points at `SITE`. Bushes and loose blocks, by number, add points of their own."""
        rng, (_, corner, u, v) = np.random.default_rng([seed, 1]), self.faces
        areas = np.linalg.norm(np.cross(u, v), axis=1)
        side = rng.choice(len(areas), count, p=areas / areas.sum())
        points = corner[side] + rng.random((count, 1)) * u[side] + rng.random((count, 1)) * v[side]
        if self.waviness:
            points += self._waves(points)
        density, size = count / areas.sum(), np.mean([spacing for _, spacing in self.sets])
        for centre in points[rng.integers(count, size=bushes)]:
            radius = size * rng.uniform(0.4, 1)
            leaves = centre + rng.normal(0, radius / 2, (int(6 * radius**2 * density), 3))
            points = np.vstack([points[np.linalg.norm(points - centre, axis=1) > radius], leaves])
        if rubble:  # an apron in front of the foot
            deep = rubble * size**2 / self.width
            apron = loose_blocks(rubble, self.width, deep, size, density, seed) * (1, -1, 1)
            right, _, out = self.slope.axes
            axes = [right, np.cross((0, 0, 1), right), (0, 0, 1)]
            points = np.vstack([points, apron @ axes + size * out])
        return SITE + points + rng.normal(0, noise, points.shape)

    def depths(self, cell=0.01, noise=0.003):
        """Its DSM: heights in plan, or depths toward the viewer on a face."""
        z = self._depths(*self.slope.centres(cell))
        return (z + np.random.default_rng(1).normal(0, noise, z.shape)).astype(np.float32)

    @cached_property
    def _standing(self):
        middles = np.meshgrid(
            *((a[1:] + a[:-1]) / 2 for a in self.levels), indexing="ij", sparse=True
        )
        shares = np.linalg.inv(self.poles).T @ self.slope.axes[2]
        out = sum(middle * share for middle, share in zip(middles, shares, strict=True))
        ragged = self.missing * min(spacing for _, spacing in self.sets)
        return out < ragged * np.random.default_rng(self.seed).uniform(-1, 1, out.shape)

    def _depths(self, x, y):
        """Each line of sight is followed from joint to joint until it meets a standing block."""
        across = self.slope.axes @ self.poles.T
        flat = np.column_stack([x.ravel(), y.ravel()]) @ across[:2]
        z = np.full(len(flat), 2.5 * max(spacing for _, spacing in self.sets))
        rate, going = np.where(np.abs(across[2]) < 1e-9, 1e-9, across[2]), np.arange(len(z))
        while len(going):
            at = flat[going] + z[going, None] * rate
            block = [np.searchsorted(self.levels[i], at[:, i]) - 1 for i in range(3)]
            exits = [
                (at[:, i] - self.levels[i][block[i] + (rate[i] < 0)]) / rate[i] for i in range(3)
            ]
            is_air = ~self._standing[tuple(block)]
            going = going[is_air]
            z[going] -= np.min(exits, axis=0)[is_air] + 1e-6
        return z.reshape(x.shape)

    def _waves(self, points):
        """Self-affine, with a Hurst exponent of 0.8, as joints are."""
        rng, lengths = np.random.default_rng(self.seed), np.geomspace(0.1, 1.5, 24)
        sizes = lengths**0.8 * self.waviness * np.sqrt(2 / np.sum(lengths**1.6))
        moves = np.zeros_like(points)
        for length, size in zip(lengths, sizes, strict=True):
            way, push = rng.normal(size=(2, 3))
            phase = points @ way * (2 * np.pi / length / np.linalg.norm(way)) + rng.uniform(0, 7)
            moves += size * np.sin(phase)[:, None] * push
        return moves


def loose_blocks(count, width, depth, size, density, seed=0):
    """Points on a layer of tumbled boxes, less those inside another or facing the ground."""
    rng = np.random.default_rng([seed, 2])
    centres = rng.random((count, 3)) * (width, depth, size / 2)
    halves = size * rng.uniform(0.3, 0.7, (count, 3))
    turns = np.linalg.qr(rng.normal(size=(count, 3, 3)))[0]
    parts = []
    for box, (centre, half, turn) in enumerate(zip(centres, halves, turns, strict=True)):
        own = rng.uniform(-1, 1, (int(density * 6 * size**2), 3))
        axis, sign = rng.integers(3, size=len(own)), rng.choice((-1, 1), len(own))
        own[np.arange(len(own)), axis] = sign
        points = (centre + own * half @ turn)[sign * turn[axis, 2] > -0.2]
        for other in np.flatnonzero(np.linalg.norm(centres - centre, axis=1) < 2 * size):
            outside = (np.abs((points - centres[other]) @ turns[other].T) > halves[other]).any(
                axis=1
            )
            points = points[outside | (other == box)]
        parts.append(points)
    return np.concatenate(parts)


def rough_cut(count, relief, hurst=0.8, seed=0):
    """Points on 8 x 8 m of self-affine relief with no joints, as right, up and out."""
    rng, waves = np.random.default_rng(seed), np.fft.fftfreq(400)
    gain = np.maximum(np.hypot(waves, waves[:, None]), 0.01) ** (-1 - hurst)
    z = np.fft.ifft2(np.fft.fft2(rng.normal(size=gain.shape)) * gain).real
    xy = rng.uniform(0, 8, (2, count))
    out = ndimage.map_coordinates(z * relief / z.std(), xy * 50, order=1, mode="grid-wrap")
    return np.column_stack([*xy, out + rng.normal(0, 0.002, count)])
